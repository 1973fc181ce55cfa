"""Recordings of the real trainer give the same events however they are watched."""

import random

import pytest
from support import tapes
from support.watching import Watcher

from mlagents_monitor.monitor.follower import Follower
from mlagents_monitor.results.discovery import Location, list_run

STORIES = {
    "collapse-recover": "started regression recovered completed",
    "curriculum": "started lesson completed",
    "export-fails": "started ended_early",
    "forced": "started completed started completed",
    "inference": "started completed",
    "killed-resumed": "started resumed completed",  # A recording has no process to see die.
    "nan": "started non_finite ended_early",
    "no-episodes": "started no_episodes completed",
    "resumed": "started ended_early resumed completed",
    "self-play-collapse": "started regression completed",
    "two-behaviors": "started completed",
}


def watch(folder, name, restart=lambda: False, **playing):
    watcher, ops = Watcher(folder), tapes.operations(name)
    watcher.clock.now = ops[0]["time"] - 5
    watcher.start()
    for _ in tapes.play(ops, watcher.results, **playing):
        if restart():
            watcher.start()
        for _ in range(2):
            watcher.clock.advance(0.21)
            watcher.monitor.step(watcher.clock.now)
    watcher.look()
    watcher.close()
    return watcher


def told(events):
    return [
        (event.event, event.launch, [(s.name, s.step, s.value) for s in event.standings])
        for event in events
        if event.event != "found"
    ]


@pytest.mark.parametrize("name", tapes.NAMES)
@pytest.mark.slow
def test_restarts_and_other_pieces_change_nothing(tmp_path, name):
    chance = random.Random(name)

    def cut(data):
        at = chance.randrange(len(data))
        return [data[:at], data[at:]] if chance.random() < 0.5 else [data]

    plain = watch(tmp_path / "plain", name)
    assert (plain.story(), plain.warnings) == (STORIES[name], [])
    assert told(watch(tmp_path / "cut", name, cut=cut).events) == told(plain.events)
    assert told(watch(tmp_path / "restarted", name, lambda: chance.random() < 0.4, cut=cut).events) == told(
        plain.events
    )


def test_a_restart_at_every_point_changes_nothing(tmp_path):
    restarted = watch(tmp_path / "restarted", "resumed", lambda: True)
    assert told(restarted.events) == told(watch(tmp_path / "plain", "resumed").events)


# The others overwrite an earlier launch's exit files or models, which a replay then cannot know of.
@pytest.mark.parametrize("name", sorted({*tapes.NAMES} - {"forced", "resumed", "killed-resumed"}))
def test_replay_and_watch_agree(tmp_path, name):
    watcher = watch(tmp_path, name, delete_models=False)
    location = Location(str((watcher.results / name).resolve()), name)
    follower = Follower(location, watcher.settings, watcher.warn, patient=False)
    replayed = list(follower.replay(list_run(location), watcher.clock.now))
    assert sorted(event.id for event in replayed) == sorted(event.id for event in watcher.events)
    assert [e.event for e in replayed if e.event != "progress"] == [
        e.event for e in watcher.events if e.event != "progress"
    ]
