"""What the reader and the tracker do for any rule."""

import json

import pytest
from msgspec import Struct

from mlagents_monitor.results.discovery import Location, list_run
from mlagents_monitor.results.reader import Cursor, Reader
from mlagents_monitor.store import decode, encode
from mlagents_monitor.text import wording
from mlagents_monitor.text.event_json import event_fields
from mlagents_monitor.tracking.criteria import Criteria
from mlagents_monitor.tracking.events import Event
from mlagents_monitor.tracking.kinds import KINDS, Traits
from mlagents_monitor.tracking.rules.rule import Finding, Rule
from mlagents_monitor.tracking.state import Run
from mlagents_monitor.tracking.tracker import Tracker


class Lengths(Struct):
    total: float = 0.0


def add_up(run, behavior, fact, criteria):
    behavior.state(Lengths).total += fact.value


def tell(run, behavior, fact, criteria):
    figures = {"count": fact.count, "range": [fact.lowest, fact.highest], "scatter": fact.scatter}
    return Finding.of("mine", length=behavior.state(Lengths).total, batch=behavior.settings["batch_size"], **figures)


def test_a_rule_gets_its_tags_the_episodes_and_the_settings_and_keeps_its_state_and_details(feeder):
    rule = Rule("mine", tags=("Environment/Episode Length",), at_number=add_up, at_episodes=tell)
    trainer = feeder(batch_size=64).train([[0, 4], [1, 1, 7, 7]], {"Environment/Episode Length": [10, 20]}).trainer
    location, run, events = Location(str(trainer.folder), "run"), Run("run", ""), []
    reader = Reader(location, Cursor(), print)
    reader.tags = Tracker(run, lambda _: Criteria(), None, (rule,)).tags
    reader.survey(list_run(location), 0)
    for fact in reader.drain(skim=True):
        run = decode(encode(run), Run)
        events += Tracker(run, lambda _: Criteria(), None, (rule,)).feed(fact, 0)
    shown = event_fields(decode(encode(events[-1]), Event))
    assert shown.items() >= {"length": 30, "batch": 64, "count": 4, "range": [1, 7], "scatter": 3}.items()


@pytest.mark.parametrize("detail", [0.25, "low", float("nan"), object(), [1]])
def test_a_detail_may_have_any_name_and_any_type(feeder, monkeypatch, detail):
    details = dict.fromkeys([*Event.__struct_fields__, "value", "metric", "step", "kind", "id"], detail)
    monkeypatch.setitem(KINDS, "mine", Traits("behavior", "warning"))
    rule = Rule("mine", at_point=lambda *_: Finding.of("mine", **details))
    location, run = Location(str(feeder().train([7]).trainer.folder), "run"), Run("run", "")
    reader, tracker = Reader(location, Cursor(), print), Tracker(run, lambda _: Criteria(), None, (rule,))
    reader.survey(list_run(location), 0)
    event = decode(encode([event for fact in reader.drain() for event in tracker.feed(fact, 0)][-1]), Event)
    shown = json.loads(json.dumps(event_fields(event), allow_nan=False))
    assert (event.event, event.behavior.value, shown["run"], shown["id"]) == ("mine", 7, "run", event.id)
    monkeypatch.setitem(wording.GISTS, "mine", ("mine", "{name} is at {value}."))
    assert wording.gist(event).startswith("Walker is at 0.25" if detail == 0.25 else "Walker is at ")
