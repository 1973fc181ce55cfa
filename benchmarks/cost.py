"""What the monitor costs, beside TensorBoard's data server: python benchmarks/cost.py [RESULTS] [--starts N]

Without RESULTS it generates 874 runs. It takes about 20 minutes, and 2 GB in the temporary folder.
With --starts it measures only how long the commands take, and starts each N times.
"""

import argparse
import json
import os
import queue
import shutil
import subprocess
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path
from statistics import median, quantiles

import psutil
import tensorboard_data_server
from generate import RealClock, Trainer, finished_runs, grow, rising
from support.command import COMMAND, wait_for
from support.webhook import Webhook

REPEATS = 15  # Fewer leave the ratio of two noisy times to chance.
IDLE_SECONDS = 300  # Long enough to hold a sweep of the finished runs.
SCRATCH = Path(tempfile.mkdtemp(prefix="cost-"))
ENV = os.environ | {f"XDG_{name.upper()}_HOME": str(SCRATCH / name) for name in ("config", "state", "cache")}


class Program:
    def __init__(self, command, ready):
        self.began = time.perf_counter()
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self.process = psutil.Popen(list(map(str, command)), env=ENV, text=True, **streams)
        self.lines = queue.Queue()
        threading.Thread(target=self._read, daemon=True).start()
        self.load = self.until(lambda line: ready in line) - self.began

    def _read(self):
        for line in self.process.stdout:
            self.lines.put((line, time.perf_counter()))

    def until(self, wanted):
        while True:
            line, seen = self.lines.get(timeout=300)
            if wanted(line):
                return seen

    def cpu(self):
        return sum(self.process.cpu_times()[:2])

    def megabytes(self):
        return self.process.memory_info().rss / 1e6


@contextmanager
def running(command, ready):
    program = Program(command, ready)
    try:
        yield program
    finally:
        program.process.terminate()
        program.process.wait()


def watch(results, *flags):
    state = tempfile.mkdtemp(dir=SCRATCH)
    return running([*COMMAND, "watch", results, "--json", "--state-dir", state, *flags], '"watching"')


def server(results):
    command = [tensorboard_data_server.server_binary(), "--logdir", results, "--host", "127.0.0.1", "--port", 0, "-v"]
    return running(command, "Finished load cycle")


def show(what, figure):
    print(f"{what:<52}{figure}", flush=True)


def loading(results, starts=REPEATS):
    times = defaultdict(list)
    for _ in range(starts):
        for name, start in (("server", server), ("watch", watch)):
            with start(results) as program:
                times[name].append(program.load)
                if name == "watch":
                    times["found"].append(program.until(lambda line: '"found"' in line) - program.began)
        for command in ("status", "status --json", "compare"):
            shutil.rmtree(SCRATCH / "cache", ignore_errors=True)
            for which in ("First", "Repeated"):
                began = time.perf_counter()
                subprocess.run([*COMMAND, *command.split(), results], env=ENV, check=True, capture_output=True)
                times[f"{which} {command}"].append(time.perf_counter() - began)
    base = median(times["server"])
    titles = {"server": "Data server's load", "watch": "First watch", "found": "Every run found"}
    for name, taken in times.items():
        low, middle, high = min(taken), median(taken), max(taken)
        show(titles.get(name, name), f"{middle:.2f} s ({low:.2f} to {high:.2f}), {middle / base:.2f} times the server")


def idling(results):
    with server(results) as theirs, watch(results) as ours:
        show_idle({"Data server": theirs, "Monitor": ours})


def show_idle(programs):
    time.sleep(5)
    before = {name: program.cpu() for name, program in programs.items()}
    time.sleep(IDLE_SECONDS)
    for name, program in programs.items():
        share = (program.cpu() - before[name]) / IDLE_SECONDS
        show(f"{name}, idle", f"{program.megabytes():.1f} MB, {share:.2%} of a core")


def unity_project():
    """Ten runs in a project whose Library has 30,000 folders, and whose Assets have 300."""
    project = SCRATCH / "project"
    for number in range(30_000):
        (project / f"Library/PackageCache/{number % 256:02x}/{number}").mkdir(parents=True)
    for number in range(300):
        (project / f"Assets/{number % 15}/{number}").mkdir(parents=True)
    finished_runs(project / "results", 10)
    with watch(project) as whole, watch(project / "results") as part:
        show_idle({"A Unity project": whole, "Its results folder": part})


def summary_latency(program, trainers, count=200):
    """In milliseconds: the latency's 95th percentile, and the monitor's CPU time for a summary."""
    latencies, cpu = [], program.cpu()
    for number in range(count):
        trainer = trainers[number % len(trainers)]
        trainer.summary(50)  # It sleeps, then writes.
        written, step = time.perf_counter(), trainer.step

        def is_its_line(line, step=step, name=trainer.folder.name):
            event = json.loads(line)
            return (event["event"], event.get("run"), event.get("step")) == ("progress", name, step)

        latencies.append(program.until(is_its_line) - written)
    return f"p95 {quantiles(latencies, n=20)[-1] * 1000:.0f} ms, {(program.cpu() - cpu) / count * 1000:.1f} ms of CPU"


def launch(folder):
    return Trainer(folder, RealClock(), max_steps=10**12).launch().train(rising(3))


def latencies(results):
    live, hook = SCRATCH / "live", Webhook()
    live.mkdir()
    with watch(results, live, "--notify", hook.url) as program:
        trainers = [launch(live / "run-0")]
        time.sleep(3)
        show("A summary to its line", summary_latency(program, trainers))
        endings = []
        for number in range(7):  # More in so short a time would be folded into one message.
            trainer = launch(live / f"ending-{number}").train(rising(30))
            time.sleep(3)
            trainer.exit(save=False)
            written = time.perf_counter()
            wait_for(lambda name=trainer.folder.name: hook.about(f"{name}: ended early"))
            endings.append(time.perf_counter() - written)
        show("An ending, with its chart, to a webhook", f"median {median(endings):.2f} s, longest {max(endings):.2f} s")
        trainers += [launch(live / f"run-{number}") for number in range(1, 100)]
        program.until(lambda line: '"started"' in line and '"run-99"' in line)
        time.sleep(5)
        show("A summary, with 100 runs training", summary_latency(program, trainers, 1000))


def exported(run):
    began, most, table = time.perf_counter(), 0, SCRATCH / "points.csv"
    process = psutil.Popen([*COMMAND, "export", run, "-o", table], env=ENV, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        most = max(most, process.memory_info().rss)
        time.sleep(0.01)
    seconds, points = time.perf_counter() - began, table.read_bytes().count(b"\n") - 1
    return f"{points:,} points, {seconds:.1f} s, at most {most / 1e6:.0f} MB"


def large_file():
    trainer = launch(SCRATCH / "large/run")
    for size, name in ((10**7, "10 MB"), (10**9, "1 GB")):
        grow(trainer, size)
        show(f"Export of a {name} event file", exported(trainer.folder))
    with watch(trainer.folder.parent) as program:
        show("First watch of a live 1 GB event file", f"{program.load:.1f} s, {program.megabytes():.0f} MB")
        show("A summary appended to it", summary_latency(program, [trainer]))
    shutil.rmtree(trainer.folder)


def ten_times(results):
    for copy in range(10):
        shutil.copytree(results, SCRATCH / f"many/{copy}", copy_function=link_or_copy)
    with watch(SCRATCH / "many") as program:
        time.sleep(65)
        show("Ten times the runs", f"{program.megabytes():.0f} MB after a minute; first watch {program.load:.1f} s")


def link_or_copy(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="?", type=Path)
    parser.add_argument("--starts", type=int, metavar="N")
    try:
        given = parser.parse_args()
        results = given.results or SCRATCH / "results"
        if not given.results:
            finished_runs(results, 874)
        if given.starts:
            loading(results, given.starts)
            return
        for measure in (loading, idling, latencies, ten_times):
            measure(results)
        large_file()
        unity_project()
    finally:
        shutil.rmtree(SCRATCH)


if __name__ == "__main__":
    main()
