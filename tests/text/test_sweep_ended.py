import pytest

from mlagents_monitor.text import console, messages, wording
from mlagents_monitor.text.event_json import event_fields
from mlagents_monitor.tracking.events import Event, Standing

NOW = 1_800_000_000.0
WON = {
    "winner": "lr/7",
    "settings": {"learning_rate": 3e-3, "batch_size": 64},
    "metric": "reward",
    "seeds": 1,
    "score": 198.0,
    "score_error": 1.0,
    "episodes": 300,
    "measured": True,
    "own_run": "lr/1",
    "own_score": 141.0,
    "ties": [],
    "runs": 12,
    "pruned": 7,
    "failed": 1,
    "unfinished": 0,
    "note": None,
}


def ended(error=None, **details):
    facts = {"model": "/results/lr/7/Pole.onnx", "seconds": 22_200.0, "error": error, "details": WON | details}
    return Event("sweep_ended", NOW, "lr", "/results/lr", "", **facts)


def message(event):
    return messages.compose([event], NOW, backlog=False)[0]


def test_a_winner_is_named_with_its_settings_and_its_score():
    told = message(ended())
    assert (told.title, told.severity, messages.is_alarm(ended())) == ("lr: the sweep has a winner", "success", False)
    assert told.body.splitlines() == [
        "lr/7 scored 198 ± 1 in 300 episodes, with learning_rate 3e-3 and batch_size 64. Your own settings scored 141.",
        "Of 12 runs, 7 were cut short and 1 failed. It took 6 h 10 min.",
        "To get the model: mlagents-monitor best lr/7",
    ]
    assert console.detail(ended()) == told.body.replace("\n", "  ")
    assert event_fields(ended()).items() >= (WON | {"model": "/results/lr/7/Pole.onnx"}).items()


@pytest.mark.parametrize(
    ("details", "words"),
    [
        ({"own_run": "lr/7"}, "64. Those are your own settings.\n"),
        ({"own_run": None, "own_score": None}, "batch_size 64.\nOf 12"),
        ({"own_score": None}, "Your own settings, in lr/1, got no score."),
        ({"own_score": 0.0}, "Your own settings scored 0."),
        ({"ties": ["lr/2", "lr/3", "lr/5"]}, "lr/2, lr/3 and lr/5 are too close to tell from the winner."),
        ({"measured": False, "episodes": None, "score_error": None}, "lr/7 scored an estimated 198, with"),
        ({"seeds": 3}, "the mean of 3 trainings"),
        ({"metric": "Game/Wins"}, "scored Game/Wins 198"),
        ({"pruned": 0, "failed": 0, "unfinished": 2}, "It had 12 runs. It took 6 h 10 min.\n2 runs are unfinished."),
    ],
)
def test_each_kind_of_result_has_its_words(details, words):
    assert words in message(ended(**details)).body


def test_no_winner_or_an_early_stop_is_an_alarm():
    lost, stopped = ended("every run failed", winner=None), ended("the disk is full")
    assert all(messages.is_alarm(event) and message(event).severity == "failure" for event in (lost, stopped))
    assert message(lost).title == "lr: the sweep has no winner"
    assert message(lost).body.startswith("No run won: every run failed.\nOf 12") and "best" not in message(lost).body
    assert "It stopped early: the disk is full." in message(stopped).body


def test_a_paused_sweep_says_how_to_go_on():
    told = message(Event("trouble", NOW, "lr", "/results/lr", "", cause="sweep_paused", error="SIGTERM"))
    assert told.title == "lr: the sweep is paused" and "(SIGTERM)" in told.body and "same sweep command" in told.body


@pytest.mark.parametrize(
    ("trigger", "words"),
    [("behind", "cut it short because it was clearly behind"), ("clue", "likely mistake"), ("time", "paused it")],
)
def test_a_run_that_its_sweep_stopped_is_no_crash_and_is_not_to_be_resumed(trigger, words):
    standing = Standing("Pole", 5000, 50_000, "reward", 20.0, 20.0, final_model="Pole.onnx")
    why = {"cause": "stopped", "stopped_by": "sweep", "trigger": trigger}
    body = "\n".join(wording.body(Event("ended_early", NOW, "lr/2", "/r/lr/2", "x", behaviors=[standing], **why), NOW))
    assert body.startswith("Stopped at step 5k") and words in body and "resume" not in body
    assert ("same sweep command" in body) == (trigger == "time")
