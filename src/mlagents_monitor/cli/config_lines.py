"""All that a config sets, in words, for `check`."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import time
from difflib import get_close_matches
from itertools import chain

from msgspec import Struct

from ..config import Destination, Settings
from ..config.schema import ConfigFile, RegressionTable, keys_of
from ..config.values import Patience, has_wildcard, matching
from ..errors import without_urls
from ..results.discovery import Listing, Location, locate, scan
from ..results.event_file import tags_in
from ..text.console import warn_once
from ..text.numbers import clipped, counted, duration, steps
from ..tracking.kinds import ALERTS

RUNS_NAMED = 5
# By table, the keys that have words of their own here, or are secret. Any other is shown as it is set.
WORDED = {
    "": "paths state_dir poll stall_after exclude",
    "regression": "sensitivity threshold",
    "override": "sensitivity threshold runs behaviors patience stall_after",
    "best_model": "keep folder max_size",
    "heartbeat": "url url_env url_file every",
    "destination": "url url_env url_file name events runs chart quiet digest remind apprise_config apprise_tags",
    "plateau": "patience",
    "metric": "runs behaviors tag goal target",
    "bound": "runs behaviors tag min max",
    "action": "runs behaviors on stop command timeout",
    "report": "file",
    "prometheus": "file",
}

Line = tuple[str, str]  # A label, and its text.
Found = tuple[Location, Listing]


def in_force(settings: Settings, targets: list[Destination], heartbeat: str | None) -> Iterator[Line]:
    found = {given: _runs_in(given) for given in settings.given}
    yield "config", str(settings.file or "none; `mlagents-monitor init` writes one")
    yield from _watched(settings, found)
    yield "state", str(settings.state_dir)
    yield "best models", _kept(settings)
    yield from _regressions(settings)
    yield from _stalls(settings)
    yield from _criteria(settings.written)
    yield from _other_keys(settings.written)
    for action in settings.actions:
        yield "action", action.in_words() + _scope(action.runs, action.behaviors)
    for label, file in (("report", settings.report_file), ("prometheus", settings.prometheus_file)):
        if file:
            yield label, str(file)
    yield "heartbeat", f"every {duration(settings.written.heartbeat.every)}" if heartbeat else "none"
    for target in targets:
        yield "tells", _told(target)
    if not targets:
        yield "tells", "nobody"
    yield from _tags(settings, list(chain(*found.values())))


def _runs_in(given: str) -> list[Found]:
    roots = map(locate, matching(given))
    return [run for root in roots for run in scan(root, root.path, (), warn_once())]


def _watched(settings: Settings, found: dict[str, list[Found]]) -> Iterator[Line]:
    for given, runs in found.items():
        names = [location.name for location, _ in runs if not settings.excludes(location.name)]
        absent = "nothing matches it yet" if has_wildcard(given) else "not there yet"
        yield "watches", f"{given} ({_listed(names) if any(map(os.path.exists, matching(given))) else absent})"
    if settings.written.exclude:
        names = [location.name for location, _ in chain(*found.values()) if settings.excludes(location.name)]
        yield "excludes", f"{', '.join(settings.written.exclude)} ({_listed(names)})"
    if settings.poll:
        yield "looks", f"every {duration(settings.poll)}, with no file events"


def _listed(names: list[str]) -> str:
    listed = ", ".join(map(clipped, names[:RUNS_NAMED])) + (", ..." if len(names) > RUNS_NAMED else "")
    return counted(len(names), "run") + (listed and f": {listed}")


def _kept(settings: Settings) -> str:
    if not settings.best_folder or (most := settings.written.best_model.max_size) is None:
        return str(settings.best_folder or "not kept")
    size = f"{most / 1e9:.3g} GB" if most >= 1e9 else f"{most / 1e6:.3g} MB"
    return f"{settings.best_folder} (up to {size})"


def _regressions(settings: Settings) -> Iterator[Line]:
    yield "regression", _margin(settings.written.regression)
    for table in settings.written.override:
        if table.threshold or table.sensitivity:
            yield "regression", _margin(table) + _scope(table.runs, table.behaviors)


def _margin(table: RegressionTable) -> str:
    if not table.threshold:
        return f"sensitivity {table.sensitivity or 1:g}"
    amount, is_share = table.threshold
    return f"a fall of {amount:.1%} of the best" if is_share else f"a fall of {amount:g} in the metric"


def _stalls(settings: Settings) -> Iterator[Line]:
    yield "stalls", f"after {duration(settings.stall_after)}" if settings.stall_after else "by each run's rhythm"
    for rule in settings.written.override:
        if rule.stall_after:
            yield "stalls", f"after {duration(rule.stall_after)}{_scope(rule.runs, ('*',))}"


def _criteria(written: ConfigFile) -> Iterator[Line]:
    yield "plateau", _patience(written.plateau.patience)
    for table in written.override:
        if table.patience:
            yield "plateau", _patience(table.patience) + _scope(table.runs, table.behaviors)
    for metric in written.metric:
        better = "less is better" if metric.goal == "min" else "more is better"
        target = "" if metric.target is None else f", target {metric.target:g}"
        yield "metric", f"{metric.tag or 'the usual one'}: {better}{target}{_scope(metric.runs, metric.behaviors)}"
    for bound in written.bound:
        limits = (f"{word} {at:g}" for word, at in (("at least", bound.min), ("at most", bound.max)) if at is not None)
        yield "bound", f"{bound.tag}: {' and '.join(limits)}{_scope(bound.runs, bound.behaviors)}"


def _patience(patience: Patience | None) -> str:
    if not patience:
        return "with a patience that grows with each run"
    wait = duration(patience.seconds) if patience.seconds else f"{steps(patience.steps or 0)} steps"
    return f"after {wait} with no gain"


def _other_keys(table: Struct, name: str = "", place: str = "") -> Iterator[Line]:
    """Show each key that is set, and has no words of its own."""
    for key in keys_of(type(table)).values():
        value = getattr(table, key.name)
        if key.repeats and key.table:
            for number, item in enumerate(value):
                yield from _other_keys(item, key.name, f"{key.name}[{number}].")
        elif key.table:
            yield from _other_keys(value, key.name, f"{key.name}.")
        elif value != key.default and key.name not in WORDED.get(name, "").split():
            yield "sets", without_urls(f"{place}{key.name} = {json.dumps(key.as_typed(value), default=str)}")


def _scope(runs: tuple[str, ...], behaviors: tuple[str, ...]) -> str:
    parts = (("behaviors", behaviors), ("runs", runs))
    limits = " in ".join(f"{noun} {', '.join(patterns) or '(none)'}" for noun, patterns in parts if patterns != ("*",))
    return limits and f", for {limits}"


def _told(target: Destination) -> str:
    left_out = [kind for kind in ALERTS if kind not in target.events]
    events = ", ".join(target.events) or "nothing"
    if len(left_out) < len(target.events):
        events = f"every alert but {', '.join(left_out)}" if left_out else "every alert"
    parts = [f"{target.name}: {events}, about {'every run' if target.runs == ('*',) else ', '.join(target.runs)}"]
    if target.quiet:
        parts.append(f"quiet {target.quiet}")
    if isinstance(target.digest, time):
        parts.append(f"a digest at {target.digest:%H:%M}")
    elif target.digest:
        parts.append(f"a digest every {duration(target.digest)}")
    if target.remind:
        parts.append(f"reminds every {duration(target.remind)}")
    return "; ".join(parts if target.chart else [*parts, "no charts"])


def _tags(settings: Settings, runs: list[Found]) -> Iterator[Line]:
    """Those of the newest run, and each tag that the config asks of that run in vain."""
    runs = [(location, listing) for location, listing in runs if listing.event_files]
    if not runs:
        return
    location, listing = max(runs, key=lambda run: (not settings.excludes(run[0].name), run[1].modified))
    by_behavior: dict[str, set[str]] = defaultdict(set)
    for (behavior, _), file in listing.event_files.items():
        with suppress(OSError):
            by_behavior[behavior].update(tags_in(file.path, file.size))
    for behavior, tags in by_behavior.items():
        whose = f"{clipped(behavior) or '(unnamed)'} in {clipped(location.name)}"
        yield "tags", f"{whose}{', the newest run' if len(runs) > 1 else ''}{':' if tags else ': none yet'}"
        yield from (("", f"  {tag}") for tag in sorted(tags))
        criteria = settings.criteria(location.name, behavior)
        for wanted in dict.fromkeys([criteria.tag, *(bound.tag for bound in criteria.bounds)]):
            if wanted and tags and wanted not in tags:
                nearest = "".join(f" Did you mean '{tag}'?" for tag in get_close_matches(wanted, tags, 1))
                yield "NOT FOUND", f"{whose} has no tag '{wanted}'.{nearest}"
