"""`run` keeps a run's best model before it starts a trainer in that run, though nobody has watched it."""

import sys

import pytest
from support.training import Clock, Trainer, rising

# All that this trainer does is what the real one's first save can do.
ROTATE = "import pathlib; [old.unlink() for old in pathlib.Path('results/run').glob('*/*-20000.*')]"


def collapsed(home):
    Trainer(home.results / "run", Clock()).launch().train([*rising(18), *[100] * 5, *[10] * 15], 10).exit()
    (home.folder / "c.yaml").write_text("behaviors:\n  Walker:\n    trainer_type: ppo\n")
    (home.folder / "learn.py").write_text(ROTATE)
    return ["--", sys.executable, "learn.py", "c.yaml", "--run-id", "run"]


@pytest.mark.parametrize(("ours", "theirs"), [(["--from-best"], []), ([], ["--resume"]), ([], ["--force"])])
def test_the_model_outlives_the_first_save(home, ours, theirs):
    home.run("run", *ours, *collapsed(home), *theirs)
    [row] = home.json("best", "run")
    assert row["best_model"]["step"] == 20000 and not list(home.results.glob("run/*/*-20000.*"))


def test_it_does_not_go_back_if_the_model_cannot_be_kept(home):
    home.config.write_text("best_model.max_size = 10")
    refusal = home.run("run", "--from-best", "--config", home.config, *collapsed(home), code=1).err
    assert "could not be kept first" in refusal and len(list(home.results.glob("run/*/*-20000.*"))) == 2
