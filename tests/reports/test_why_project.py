"""`why` on a folder of runs is one screen, and agrees with `compare`."""

import shlex
import time
from pathlib import Path

from support.sweep import tuned
from support.training import rising

FLAT = [3, 3.2] * 20


def test_a_folder_gets_what_to_ship_the_failures_by_cause_and_the_next_run(unstarted, ask):
    curves = {"flat-1": FLAT, "fell": rising(30, 20) + [0] * 10, "flat-2": FLAT, "good": rising(40), "stub": [1]}
    for name, rewards in curves.items():
        unstarted.trainer(name).launch().train(rewards, 10).exit()
    text, lines = ask.prose("why", "results"), ask("why", "results").stdout.splitlines()
    assert text.startswith("Of 5 runs, 1 learned, 3 failed or gained little and 1 cannot be judged.")
    assert ask.json("compare")[0]["run"] == "good" and ": good (estimated reward " in text
    assert "- never learned, with no clue: flat-2 and flat-1" in lines and "- collapsed: fell" in lines
    copy, train = (line.strip() for line in lines if line.startswith("    "))
    assert train == "mlagents-learn walk.yaml --run-id=good-new"
    ask(*shlex.split(copy.replace("\\", "/"))[1:])
    assert [model.read_bytes() for model in Path("Assets/Models").glob("*.onnx")] == [
        Path(ask.json("best", "good")[0]["path"]).read_bytes()
    ]
    for each in (["results", "--all"], ["good", "stub"], ["results/good", "results/stub"]):
        assert "stub, Walker: too early to tell" in ask.prose("why", *each)
    assert len(ask.json("why", "results")) == 5


def test_many_behaviors_with_long_names_fit_the_screen(unstarted, ask):
    for at in range(12):
        trainer = unstarted.trainer(f"{'long' * 10}-{at}", behavior=f"{'Walker' * 5}{at}")
        trainer.launch().train([rising(30), FLAT, rising(20) + [0] * 10][at % 3]).exit()
    lines = ask("why", "results").stdout.splitlines()
    assert sum(max(1, -(-len(line) // 80)) for line in lines) <= 40
    assert "What went wrong" in lines and "What to train next" in lines and "--all" in lines[-1]


def test_a_winner_that_still_gained_at_its_last_step_gets_more_steps(unstarted, ask):
    unstarted.trainer("flat").launch().train(FLAT).exit()
    unstarted.trainer("climber", max_steps=40_000).launch().train(range(3, 43), 10).exit()
    command = "mlagents-monitor run --set max_steps=120000 -- mlagents-learn walk.yaml --run-id=climber --resume"
    assert f"climber was still improving, so train it on: {command}" in ask.prose("why", "results")


def test_no_run_is_offered_while_one_trains(unstarted, ask):
    unstarted.clock.now = time.time() - 100
    tuned(unstarted.trainer("done")).train(range(20), 10, gap=1).exit()
    unstarted.clock.now = time.time() - 40
    unstarted.trainer("busy").launch().train(range(40), 10, gap=1)
    text = ask.prose("why", "results")
    assert "First see how busy ends." in text and "mlagents-learn" not in text
