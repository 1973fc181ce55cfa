"""Turns facts into events. A fact goes through `launches.py` or `progress.py`, and then past the rules."""

import math
from collections.abc import Callable, Iterable
from functools import cache, lru_cache

from msgspec import structs

from . import launches, progress
from .criteria import Criteria, Sensitivity
from .events import OF_THE_METRIC, Event, about_behavior, about_run
from .facts import Episodes, Exited, Fact, Gone, Listed, Opened, Saved, Scalar
from .kinds import traits
from .measure import checkpoints, series
from .rules import RULES, regression
from .rules.rule import Finding, Judge, Rule
from .state import Behavior, Run

REPEATS_KEPT = 32
ROUTINE = ("progress", "checkpoint")

IS_OPEN = {rule.kind: rule.is_open for rule in RULES}


class Tracker:
    """Keeps one run's state, and turns its facts and the passing of time into events."""

    def __init__(
        self,
        run: Run,
        rule_for: Callable[[str], Sensitivity],
        stall_after: float | None,
        rules: tuple[Rule, ...] = RULES,
    ) -> None:
        """`rule_for` gives a behavior's Criteria, or only their part for regressions."""
        self.run, self.stall_after, self._rules = run, stall_after, rules
        self._unwanted: tuple[str, ...] = ()  # The kinds of event that are not made of the present fact.
        self._at_summary = [rule.at_summary for rule in rules if rule.at_summary]
        self._at_point = [rule.at_point for rule in rules if rule.at_point]
        self._at_episodes = [rule.at_episodes for rule in rules if rule.at_episodes]
        # With `self` in them, these would be cycles.
        self._criteria = criteria = cache(lambda behavior: Criteria(**structs.asdict(rule_for(behavior))))
        self._at_number = lru_cache(1024)(lambda behavior, *stat: _judges_of(rules, criteria(behavior), *stat))
        self.tags = cache(lambda behavior: criteria(behavior).tags.union(*(rule.tags for rule in rules)))

    def feed(self, fact: Fact, now: float, progress: bool = True) -> list[Event]:
        """Take in one fact, and give the events that come of it.

        `progress` and `checkpoint` events are most of the work, so history is fed without them.
        """
        run, self._unwanted = self.run, () if progress else ROUTINE
        if isinstance(fact, Scalar):
            events = self._scalar(fact, now)
        elif isinstance(fact, Episodes):
            events = self._episodes(fact)
        elif isinstance(fact, Opened):
            joins = fact.pid == run.launch.pid and fact.behavior not in run.launch.files
            events = [] if joins else launches.announce_resume(run)
            events += launches.note_event_file(run, fact, now)
        elif isinstance(fact, Saved):
            events = self._saved(fact, now)
        elif isinstance(fact, Listed):
            events = self._listed(fact, now)
        else:
            events = launches.announce_resume(run) + self._end(fact, now)
        if (time := min(fact.time, now) if isinstance(fact, Gone) else fact.time) > run.updated:
            run.updated = time
        return self._announced(events) if events or run.launch.unannounced else events

    def tick(self, now: float) -> list[Event]:
        return self._announced(progress.tell_stall(self.run, now, self.stall_after))

    @property
    def deadline(self) -> float | None:
        return progress.stall_deadline(self.run, self.stall_after)

    def is_past_summaries(self, behavior: str, step: int) -> bool:
        known = self.run.behaviors.get(behavior)
        return known is not None and bool(self.run.launch.files) and progress.is_past_summaries(self.run, known, step)

    def free_space(self, free: int, now: float) -> list[Event]:
        """The bytes that are free on the run's disk, which no file says."""
        behavior = max(self.run.behaviors.values(), key=lambda behavior: behavior.eta or 0, default=None)
        if behavior is None or self.run.ended:
            return []
        fact = Scalar(now, behavior.name, "", behavior.step, "other", "", free)
        judges = [rule.at_free_space for rule in self._rules if rule.at_free_space]
        findings = self._ask(judges, behavior, fact, self._in_force(behavior))
        return self._announced(self._tell(behavior, findings, now))

    def forgive(self, now: float) -> None:
        progress.forgive_silence(self.run, now)

    def close_history(self, now: float, alive: bool) -> None:
        """Mark the end of the run's history.

        What was fed so far is no news, and only a live process makes a stall of the silence after it.
        """
        self.run.launch.unannounced = False
        self.run.heard = now if alive else None
        # What still holds when it trains on is worth telling then.
        for behavior in self.run.behaviors.values():
            for rule in self._rules:
                if rule.after_history:
                    rule.after_history(behavior)

    def found(self, now: float, modified: float, absent: bool) -> Event:
        """Give the event that says how the run stands when it is first seen.

        `absent`: this is the trainer's host, and has no such process. A short silence is then enough.
        """
        run = self.run
        limit = progress.stall_limit(run, self.stall_after, 0 if absent else progress.SHORTEST_STALL)
        state = "stalled" if run.state == "running" and now - modified > limit else run.state
        return about_run(run, "found", now, state=state)

    def _scalar(self, fact: Scalar, now: float) -> list[Event]:
        run = self.run
        if not (behavior := progress.behavior_of(run, fact)):
            return []
        events: list[Event] = []
        findings: list[Finding] = []
        chosen = self._criteria(behavior.name)
        criteria = self._in_force(behavior) if behavior.missing else chosen
        if fact.step != behavior.summary_step:
            events = progress.summary_began(run, behavior, fact, now, criteria)
            series.choose_metric(behavior, criteria)
            if (
                behavior.dry_spell.summaries and not self._unwanted
            ):  # A summary is shown when its reward comes, and this may have none.
                findings.append(Finding.of("progress", summaries=behavior.dry_spell.summaries, source="dry"))
            findings += self._ask(self._at_summary, behavior, fact, chosen)
        finite = math.isfinite(fact.value)
        if finite and run.launch.unannounced:
            launches.note_setbacks(run, behavior, fact)
        if judges := self._at_number(behavior.name, fact.measure, fact.tag):
            findings += self._ask(judges, behavior, fact, chosen)
        if finite and series.take(behavior, fact):
            values = behavior.curve.values
            if not self._unwanted:
                findings.append(Finding.of("progress", change=values[-1] - values[-2] if values[1:2] else None))
            point = fact if behavior.sign > 0 else structs.replace(fact, value=values[-1])
            findings += self._judge_point(behavior, point, criteria)
        return events + self._tell(behavior, findings, fact.time) if findings else events

    def _episodes(self, fact: Episodes) -> list[Event]:
        behavior = self.run.behaviors.get(fact.behavior)
        if not behavior or (behavior.file, behavior.summary_step) != (fact.file, fact.step):
            return []
        if fact.measure == behavior.metric:
            behavior.episodes.take(fact, at_best=behavior.trend.level == behavior.trend.best)
        if not self._at_episodes:
            return []
        findings = [judge(self.run, behavior, fact, self._in_force(behavior)) for judge in self._at_episodes]
        return self._tell(behavior, list(filter(None, findings)), fact.time)

    def _saved(self, fact: Saved, now: float) -> list[Event]:
        run = self.run
        # After an ending, a model is one that a copy or a sync tool brought late.
        if run.ended or progress.is_stale(run, fact) or progress.is_untrained(run, fact):
            return []
        if checkpoints.is_told(run.behavior(fact.behavior), fact.step):
            return []
        events = [] if run.launch.id else launches.infer_launch(run, fact.time, afresh=True)
        return events + self._checkpoint(run.behavior(fact.behavior), fact, now)

    def _listed(self, fact: Listed, now: float) -> list[Event]:
        """Where there is no event file, a checkpoint's lessons and reward stand in for a summary."""
        run = self.run
        if (progress.is_stale(run, fact) and not fact.edited) or progress.is_untrained(run, fact):
            return []
        events = progress.launch_behind(run, fact)
        behavior = run.behavior(fact.behavior)
        criteria = self._in_force(behavior)
        if not behavior.file:
            series.choose_metric(behavior, criteria)
        numbers = [] if behavior.file else [_number(fact, "lesson", *lesson) for lesson in fact.lessons.items()]
        reward = None if fact.value is None else _number(fact, fact.metric, "checkpoint reward", fact.value)
        for number in filter(None, [*numbers, reward]):
            judges = self._at_number(behavior.name, number.measure, number.tag)
            events += self._tell(behavior, self._ask(judges, behavior, number, criteria), fact.time)
        findings = self._listed_point(behavior, reward, criteria) if reward and math.isfinite(reward.value) else None
        if not checkpoints.is_told(behavior, fact.step):
            events += self._checkpoint(behavior, fact, now)
        elif fact.edited and findings is not None:
            shown = {"step": fact.step, "metric": fact.metric, "value": behavior.signed(fact.value)}
            findings.insert(0, Finding.of("progress", edited=True, model=fact.file or None, **shown))
        return events + self._tell(behavior, findings or [], now if fact.edited else fact.time)

    def _listed_point(self, behavior: Behavior, point: Scalar, criteria: Criteria) -> list[Finding]:
        if not series.takes_listed(behavior, point.measure):
            return []
        point = structs.replace(point, value=behavior.sign * point.value)
        if not behavior.curve.steps or point.step > behavior.curve.steps[-1]:
            behavior.curve.add(point.step, point.value)
            return self._judge_point(behavior, point, criteria)
        was_open = behavior.trend.incident is not None
        checkpoints.replace_point(behavior, point.step, point.value, criteria)
        return list(filter(None, [regression.change(behavior, was_open=was_open)]))

    def _checkpoint(self, behavior: Behavior, fact: Saved | Listed, now: float) -> list[Event]:
        events = progress.checkpoint_came(self.run, behavior, fact, now)
        details = checkpoints.add(behavior, fact, self.run.launch.began)
        return events + self._tell(behavior, [Finding("checkpoint", details)], fact.time)

    def _end(self, fact: Exited | Gone, now: float) -> list[Event]:
        if isinstance(fact, Gone):
            return launches.end_by_death(self.run, fact, now)
        if not self.run.launch.id:
            launches.infer_launch(self.run, fact.time, afresh=True)
        for name, final in fact.finals.items():
            if final and not fact.inference and launches.ends_where_it_went_back(self.run, name, final):
                behavior = self.run.behaviors[name]
                launches.go_back(self.run, behavior, final.step + 1, self._in_force(behavior))
        return launches.end_by_exit(self.run, fact)

    def _in_force(self, behavior: Behavior) -> Criteria:
        """While the chosen stat is missing, the usual metric stands in, so that a typing error loses no model."""
        criteria = self._criteria(behavior.name)
        if behavior.missing and criteria.tag in behavior.missing:
            return structs.replace(criteria, tag=None, goal="max", target=None)
        return criteria

    def _judge_point(self, behavior: Behavior, point: Scalar, criteria: Criteria) -> list[Finding]:
        findings = self._ask(self._at_point, behavior, point, criteria)
        checkpoints.score_newest(behavior)
        return findings

    def _ask(self, judges: Iterable[Judge], behavior: Behavior, fact: Scalar, criteria: Criteria) -> list[Finding]:
        findings = []
        for judge in judges:
            if finding := judge(self.run, behavior, fact, criteria):
                findings.append(finding)
        return findings

    def _tell(self, behavior: Behavior, findings: list[Finding], time: float) -> list[Event]:
        events = []
        for kind, found in findings:
            if kind in self._unwanted:
                continue
            of_curve = ("value", "change", "level") if kind in OF_THE_METRIC else ("change", "level")
            details = found | {k: behavior.signed(found[k]) for k in of_curve if isinstance(found.get(k), (int, float))}
            if traits(kind).subject == "run":
                events.append(about_run(self.run, kind, time, **details))
            else:
                events.append(about_behavior(self.run, behavior, kind, time, **details))
        return events

    def _announced(self, events: list[Event]) -> list[Event]:
        launch = self.run.launch
        if launch.unannounced and (not launch.awaiting or any(event.event != "progress" for event in events)):
            events = launches.announce_resume(self.run) + events
        return [self._with_own_id(event) for event in events] if events else events

    def _with_own_id(self, event: Event) -> Event:
        """A run can stall twice at one step, and a reward can be edited again and again."""
        if event.event in ROUTINE and not event.details.get("edited"):
            return event
        repeats, key = self.run.repeats, event.id[:8]
        repeats[key] = count = repeats.pop(key, 0) + 1
        if len(repeats) > REPEATS_KEPT:
            del repeats[next(iter(repeats))]
        return event if count == 1 else structs.replace(event, source=f"{event.source}#{count}")


def _judges_of(rules: tuple[Rule, ...], criteria: Criteria, measure: str, tag: str) -> list[Judge]:
    def reads(rule: Rule) -> bool:
        return measure in rule.measures or tag in rule.tags or (rule.configured_tags and tag in criteria.tags)

    return [rule.at_number for rule in rules if rule.at_number and reads(rule)]


def _number(fact: Listed, measure: str, tag: str, value: float) -> Scalar:
    return Scalar(fact.time, fact.behavior, "", fact.step, measure, tag, value)


def still_holds(run: Run, alarm: Event) -> bool:
    """Say whether an alarm is still true.

    `run` is as it stands now. An alarm of a kind that has no end holds while its behavior trains.
    """
    if alarm.event == "stalled":
        return run.launch.id == alarm.launch and run.state == "stalled"
    if alarm.event in ("died", "ended_early"):
        # A start that failed has no launch, so the times decide.
        return run.launch.id == alarm.launch and run.ended if alarm.launch else run.launch.began < int(alarm.time)
    if not (is_open := IS_OPEN.get(alarm.event)):
        return not (alarm.behavior and (run.ended or run.lineage != alarm.lineage))
    about = [
        behavior for behavior in run.behaviors.values() if not alarm.behavior or behavior.name == alarm.behavior.name
    ]
    return not run.ended and run.lineage == alarm.lineage and any(is_open(run, each, alarm.tag) for each in about)
