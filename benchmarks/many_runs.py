"""Whether a monitor keeps up with many live runs, with the page and the metrics on: python benchmarks/many_runs.py"""

import json
import shutil
import time
from statistics import quantiles

from cost import SCRATCH, show, watch
from generate import RealClock, Trainer, rising
from support.command import wait_for

GAP = 40.0  # The median time between two summaries of a published run.
ROUNDS = 3


class NoWait(RealClock):
    def advance(self, seconds):
        pass


def fleet(name, count):
    results = SCRATCH / name
    trainers = [Trainer(results / f"run-{n}", NoWait(), max_steps=10**12, pid=2 * n) for n in range(count)]
    for trainer in trainers:
        trainer.launch().train(rising(30), gap=0)
    return results, trainers


def line_of(program, trainer):
    def is_its_line(line):
        event = json.loads(line)
        return (event["event"], event.get("run"), event.get("step")) == ("progress", trainer.folder.name, trainer.step)

    return program.until(is_its_line)


def found_all(program, count):
    for _ in range(count):
        program.until(lambda line: '"found"' in line)


def first_summary(count):
    """The first one after the start decides whether a run is news or a copy of another."""
    results, trainers = fleet(f"first-{count}", count)
    with watch(results) as program:
        found_all(program, count)
        time.sleep(2)
        cpu = program.cpu()
        for trainer in trainers:
            trainer.summary(100, gap=0)
            line_of(program, trainer)
        show(f"A run's first summary, among {count}", f"{(program.cpu() - cpu) / count * 1000:.1f} ms of CPU")


def keeping_up(count):
    results, trainers = fleet("live", count)
    config, files = SCRATCH / "exports.toml", {"page": SCRATCH / "runs.html", "metrics": SCRATCH / "runs.prom"}
    config.write_text(f"report.file = '{files['page']}'\nprometheus.file = '{files['metrics']}'")
    with watch(results, "--config", config) as program:
        found_all(program, count)
        wait_for(lambda: all(file.exists() for file in files.values()), 120)
        began, cpu, latencies, ages = time.perf_counter(), program.cpu(), [], dict.fromkeys(files, 0.0)
        for number, trainer in enumerate(trainers * ROUNDS):
            due = began + number * GAP / count
            time.sleep(max(0, due - time.perf_counter()))
            trainer.summary(100, gap=0)
            latencies.append(line_of(program, trainer) - due)
            ages = {name: max(ages[name], time.time() - file.stat().st_mtime) for name, file in files.items()}
        share, cuts = (program.cpu() - cpu) / (time.perf_counter() - began), quantiles(latencies, n=20)
        show(f"{count} live runs", f"{share:.0%} of a core, {program.megabytes():.0f} MB")
        show("A summary to its line", f"median {cuts[9]:.3f} s, p95 {cuts[-1]:.2f} s, longest {max(latencies):.2f} s")
        for name, age in ages.items():
            show(f"The oldest that the {name} got", f"{age:.0f} s")


if __name__ == "__main__":
    try:
        first_summary(125)
        first_summary(1000)
        keeping_up(1000)
    finally:
        shutil.rmtree(SCRATCH)
