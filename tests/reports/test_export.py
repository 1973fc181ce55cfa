"""`export`: every point, which of them are abandoned, and how they are written."""

import csv
import io
import math
import struct
import subprocess

import pytest
from support.command import COMMAND
from support.training import ENTROPY, LESSON, REWARD, Clock, Trainer, status_text

from mlagents_monitor.errors import ConfigError


@pytest.fixture
def trainer(unstarted):
    return lambda name="r": Trainer(unstarted.folder / "results" / name, Clock()).launch()


@pytest.fixture
def table(ask):
    def table(*words):
        result = ask("export", *words)
        assert result.exit_code == 0, result.output
        return list(csv.DictReader(io.StringIO(result.stdout_bytes.decode("utf-8-sig"), newline="")))

    return table


def course(rows):
    """The steps of the rewards in thousands, with the abandoned ones in brackets."""
    rewards = [(int(row["step"]) // 1000, row["abandoned"]) for row in rows if row["stat"] == REWARD]
    return " ".join({"True": f"({step})", "False": str(step)}[abandoned] for step, abandoned in rewards)


def test_each_resume_abandons_what_lies_past_its_start(trainer, table):
    run = trainer().train([1] * 5, checkpoint_every=2)
    run.step = 4000
    run.launch().train([2] * 2)
    assert course(table("results")) == "1 2 3 4 (5) 5 6"
    run.step = 2000
    run.launch().train([3])
    assert course(table("r")) == "1 2 (3) (4) (5) (5) (6) 3"


def test_going_back_with_no_summary_abandons_too(trainer, table):
    run = trainer().train([1] * 5, checkpoint_every=2).exit()
    run.keep, run.step, run.settings = 9, 2000, b"\tinit_path:\tWalker-2000.pt\n"
    run.launch().exit()
    assert course(table("results")) == "1 2 (3) (4) (5)"


@pytest.mark.parametrize("max_steps", [2000, 9000])
def test_inference_is_no_part_of_the_training(trainer, table, max_steps):
    run = trainer()
    run.max_steps = max_steps
    run.launch(force=True).train([1, 2]).exit().launch().summary(9, tags={"Is Training": 0})
    assert course(table("results")) == "1 2 (3)"


def test_numbers_are_short_and_read_back_equal(trainer, table):
    values = [0.1, 1234.5625, 3e-4, 16777215, 3.4028235e38, math.nan, math.inf, -math.inf]
    trainer().train(values)
    rows = table("results", "--stat", "*REWARD")
    written = [row["value"] for row in rows]
    assert written == ["0.1", "1234.5625", "0.0003", "16777215.0", "3.4028235e+38", "NaN", "Inf", "-Inf"]
    assert struct.pack("8f", *map(float, written)) == struct.pack("8f", *values)
    assert rows[0]["time"] == "2023-11-14T22:13:35.000Z"


def test_every_stat_comes_once_and_names_stay_text(trainer, table):
    trainer("=r").summary(1, tags={LESSON: 2, '@a,"é"\n': 3, "x" * 600: 4})
    rows = table("results")
    assert [row["stat"] for row in rows] == [ENTROPY, REWARD, LESSON, '\'@a,"é" ', "x" * 600]
    assert {row["run"] for row in rows} == {"'=r"}


def test_damage_and_a_half_written_record_cost_no_other_point(home):
    run = Trainer(home.results / "r", Clock()).launch().train([1])
    run.append(b"\xff" * 30)
    run.train([2, 3])
    run.events.write_bytes(run.events.read_bytes()[:-3])
    done = home.run("export", "results")
    assert course(csv.DictReader(io.StringIO(done.out))) == "1 2" and "a damaged record" in done.err


def test_a_status_file_alone_gives_its_checkpoints(ask, table, unstarted):
    (unstarted.folder / "training_status.json").write_text(status_text([0.5, None, 2]))
    rows = [(row["stat"], row["step"], row["value"]) for row in table("training_status.json")]
    assert rows == [("Checkpoint/reward", "500", "0.5"), ("Checkpoint/reward", "1500", "2.0")]


def test_a_refusal_leaves_the_files_as_they_are(ask, trainer, unstarted):
    trainer().train([1])
    assert ask("export", "results", "-o", "a.csv").exit_code == 0
    before = (unstarted.folder / "a.csv").read_bytes()
    assert before.startswith(b"\xef\xbb\xbfrun,behavior,stat,step,time,value,abandoned\r\nr,")
    with pytest.raises(ConfigError, match=f"no stat fits 'rewad'.*{REWARD}, {ENTROPY}"):
        ask("export", "results", "-o", "a.csv", "--stat", "rewad")
    with pytest.raises(ConfigError, match="nothing may be written"):
        ask("export", "results", "-o", "results/a.csv")
    assert (unstarted.folder / "a.csv").read_bytes() == before
    assert "no stat fits 'rewad'" in ask("export", "r", "--stat", "rewad", "--stat", "*reward").output


def test_a_closed_pipe_is_no_error(home):
    run = Trainer(home.results / "r", Clock()).launch()
    run.summary(1, tags={f"stat {number}": 1 for number in range(9000)})
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "export", "results"], cwd=home.folder, env=home.env, **streams) as process:
        assert process.stdout.readline().endswith(b"abandoned\r\n")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
