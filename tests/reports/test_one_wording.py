"""The alert, the console, the digest, the page and the commands say a thing in the same words."""

import html
import time
from pathlib import Path

import pytest
from msgspec import structs
from support.training import rising

from mlagents_monitor.text import console
from mlagents_monitor.text.digests import RunInDigest, digest

NAN = float("nan")


def page_of(ask):
    ask("report")
    return html.unescape(Path("report.html").read_text("utf-8"))


def ended(unstarted, rewards, max_steps):
    unstarted.clock.now = time.time() - 3600
    watcher = unstarted.start()
    watcher.trainer(max_steps=max_steps).launch().train(rewards, 10, gap=10, after=watcher.look).exit()
    watcher.look(after=3)
    event = watcher.of("completed", "ended_early")[-1]
    return event, watcher.text(event.event)


@pytest.mark.parametrize(
    ("rewards", "name", "sentence"),
    [
        (rising(40), "levelled off", "It had been level since step "),
        (rising(30) + [0] * 10, "collapsed", "It had collapsed, and had been down since step 31k."),
        ([-1, -1.1] * 20, "never learned", "It never learned."),
        (rising(30) + [NAN] * 10, "gave NaN", "Its training gave NaN or infinity."),
    ],
)
def test_a_verdict_has_one_name_and_one_sentence(unstarted, ask, rewards, name, sentence):
    event, alert = ended(unstarted, rewards, 40_000)
    page, why = page_of(ask), ask.prose("why", "results/run")
    summed_up = digest([RunInDigest(structs.replace(event, state=event.event), {})], None, event.time, 2000).body
    for text in (page, why, summed_up, ask.prose("compare")):
        assert name in text
    for text in (alert, console.detail(event), page, *([why] if name == "collapsed" else [])):
        assert sentence in text


@pytest.mark.parametrize(
    ("max_steps", "state", "sentence"),
    [(40_000, "completed", "Reached step 40k of 40k."), (99_000, "ended early", "at step 40k of 99k.")],
)
def test_an_ending_and_its_model_have_one_sentence_each(unstarted, ask, max_steps, state, sentence):
    event, alert = ended(unstarted, rising(30) + [0] * 10, max_steps)
    page, status, first = page_of(ask), ask.prose("status"), alert.splitlines()[1]
    assert first.endswith(sentence) and first in page and first in console.detail(event)
    [model] = [line for line in alert.splitlines() if line.startswith("Model to use: Walker-")]
    for text in (alert, console.detail(event), page, status):
        assert model in text
    for text in (alert, page, status, ask.prose("why", "results/run")):
        assert state in text


def test_a_run_that_trains_is_called_so_everywhere(unstarted, ask):
    unstarted.clock.now = time.time() - 40
    unstarted.trainer(max_steps=99_000).launch().train(range(40), 10, gap=1)
    assert " training " in ask("status").output.splitlines()[1]
    assert "Step 40k of 99k, training." in ask.prose("why", "results/run")
    assert "1 training</span>" in page_of(ask) and "It is still improving." in page_of(ask)
