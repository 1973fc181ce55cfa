"""Random things are done to a run. After each, its best model is still to be had, and `best` names no untrained one."""

import random
import shutil
from collections import defaultdict
from pathlib import Path

import pytest
from support.training import Trainer

UNTRAINED, LEVELS = 5, (40, 70, 100, 130, 160)
NARROW, WIDE = b"\tsummary_freq:\t1000\n\thidden_units:\t128\n", b"\tsummary_freq:\t1000\n\thidden_units:\t256\n"


class Owner:
    """Trains one run id in many ways, and knows the true score of each model by its content."""

    def __init__(self, watcher, ask, seed):
        self.watcher, self.ask, self.chance = watcher, ask, random.Random(seed)
        self.scores, self.best_ever, self.trainings, self.others = {}, defaultdict(int), 0, []
        self.trainer = Trainer(watcher.results / "run", watcher.clock, max_steps=10**6)
        self.force()

    def launch(self, settings=NARROW, **how):
        self.trainer.settings = settings
        self.trainer.launch(**how)
        self.watcher.look()

    def note(self, score):
        model = self.trainer.folder / f"Walker/Walker-{self.trainer.step}.onnx"
        self.scores[model.read_bytes()] = self.trainings, score
        self.best_ever[self.trainings] = max(self.best_ever[self.trainings], score)
        self.watcher.look()

    def train(self, levels=None, kill=False):
        for level in levels or self.chance.choices(LEVELS, k=self.chance.randint(1, 4)):
            for at in range(12):
                self.trainer.summary(level + self.chance.gauss(0, 0.5))
                if at == 5:
                    self.trainer.checkpoint()
                    self.note(level)
            self.watcher.look()
        if kill:
            self.trainer.step = self.trainer.listed[-1]["steps"]
        else:
            self.trainer.exit()
            self.note(level)

    def go_back_to(self, step, settings=NARROW):
        self.trainer.step, self.trainer.listed = step, [each for each in self.trainer.listed if each["steps"] < step]
        self.launch(settings)

    def resume(self):
        self.launch()
        self.train()

    def kill(self):
        self.launch()
        self.train(kill=True)

    def force(self):
        self.trainings += 1
        self.launch(force=True)
        self.train([UNTRAINED, *self.chance.choices(LEVELS, k=2)])

    def go_back(self):
        self.go_back_to(self.best("run")["best_model"]["step"], NARROW + b"\tinit_path:\t/kept/Walker.pt\n")
        self.train()

    def fail_to_load_at_all(self):
        self.go_back_to(0)
        self.trainer.exit()
        self.note(UNTRAINED)
        yield
        self.go_back()

    def fail_to_fit(self):
        self.launch(self.chance.choice([NARROW, WIDE]))  # With the same settings, the game's observations have changed.
        self.trainer.train([UNTRAINED] * self.chance.randint(0, 4)).step += 30
        self.trainer.exit()
        self.note(UNTRAINED)
        yield
        self.go_back()

    def copy(self):
        self.others.append(f"copy-{len(self.others)}")
        shutil.copytree(self.trainer.folder, self.watcher.results / self.others[-1])

    def rename(self):
        self.others.append(f"old-{len(self.others)}")
        self.trainer.folder.rename(self.watcher.results / self.others[-1])
        if self.chance.random() < 0.5:
            self.watcher.look(15)
        self.force()

    def restart_the_monitor(self):
        self.watcher.start()

    def best(self, run):
        return self.ask.json("best", self.watcher.results / run)[0]

    def check(self, story):
        self.watcher.look(5)
        left = {self.scores.get(model.read_bytes()) for model in self.watcher.folder.rglob("*.onnx")}
        assert set(self.best_ever.items()) <= left, story
        for run in ("run", *self.others):
            training, score = self.scores[Path(self.best(run)["path"]).read_bytes()]
            assert score > UNTRAINED, (run, story)
            # If it fell at a resume and learned anew, the game may have been changed. `best` then names both models.
            if "Before it fell at a resume" in self.ask.prose("best", self.watcher.results / run):
                continue
            assert run.startswith("copy") or score == self.best_ever[training], (run, story)


DEEDS = "resume kill force go_back fail_to_load_at_all fail_to_fit copy rename restart_the_monitor".split()  # noqa: SIM905


@pytest.mark.parametrize("seed", range(8))
def test_whatever_is_done_to_a_run(watcher, ask, seed):
    owner, story = Owner(watcher, ask, seed), []
    for deed in owner.chance.choices(DEEDS, k=7):
        story.append(deed)
        for _ in getattr(owner, deed)() or ():
            owner.check(story)
        owner.check(story)
