"""The report and the metrics, as `watch` keeps them up to date."""

import os
import subprocess
import sys

from support.command import linux_only
from support.training import rising

from mlagents_monitor.cli.watch import _live_files
from mlagents_monitor.config import Destination
from mlagents_monitor.monitor.daemon import optional_tasks
from mlagents_monitor.monitor.tasks import Context
from mlagents_monitor.store import Journal

PAGE, METRICS = "[report]\nfile = 'out/report.html'", "[prometheus]\nfile = 'out/box.prom'"


def start(watcher, config):
    watcher.start(config)
    context = Context(watcher.settings, watcher.destinations, watcher.database, watcher.monitor)
    [export] = [duty for name, duty, _ in optional_tasks(context, _live_files) if name in ("the report", "the metrics")]
    file = watcher.settings.report_file or watcher.settings.prometheus_file

    def step(after=120):
        watcher.look(after)
        export.step(watcher.clock.now)
        return file.read_text("utf-8") if file.is_file() else None

    step.export = export
    return step, file


def test_the_page_follows_a_run_and_is_replaced_whole(unstarted):
    step, file = start(unstarted, PAGE)
    assert "There are no runs here yet" in step()
    trainer = unstarted.trainer(max_steps=30_000).launch().train(rising(10))
    assert "Step 10k of 30k" in step()
    trainer.train([100] * 20).exit()
    assert "Reached step 30k" in step()
    assert list(file.parent.iterdir()) == [file] and 'id="stopped"' not in step()
    step.export.leave(unstarted.clock.now)
    assert 'id="stopped"' in file.read_text("utf-8") and "Reached step 30k" in file.read_text("utf-8")


def test_with_no_change_the_page_is_only_renewed_now_and_then_and_no_run_is_read_again(unstarted):
    trainer = unstarted.trainer().launch().train(rising(10)).exit()
    unstarted.clock.advance(7 * 86400)
    step, _ = start(unstarted, PAGE)
    first = step()
    assert step() == first
    trainer.write(trainer.folder / "Walker/Walker-10000.onnx", b"")
    trainer.write(trainer.folder / "Walker.onnx", b"")  # Another reading would find no whole model.
    renewed = step(600)
    assert renewed != first and "Walker-10000.onnx" in renewed


def test_the_metrics_have_the_recent_runs_and_the_monitor_itself(unstarted):
    unstarted.trainer("old").launch().train(rising(3)).exit()
    unstarted.clock.advance(2 * 86400)
    unstarted.destinations.append(Destination("phone", "json://127.0.0.1"))
    step, _ = start(unstarted, METRICS)
    unstarted.trainer("new").launch().train([1, 2, 3], after=unstarted.look)
    wrote = unstarted.clock.now
    series = {line.rpartition(" ")[0]: float(line.split()[-1]) for line in step(5).splitlines() if line[0] != "#"}
    about, measure = (
        'behavior="Walker",monitor="box",run="new"',
        'behavior="Walker",metric="reward",monitor="box",run="new"',
    )
    assert series['mlagents_run_state{monitor="box",run="new",state="running"}'] == 1
    assert series[f"mlagents_behavior_steps{{{about}}}"] == 3000
    assert 90 < series[f"mlagents_behavior_steps_per_second{{{about}}}"] <= 100
    assert series[f"mlagents_behavior_level{{{measure}}}"] == series[f"mlagents_behavior_best_level{{{measure}}}"] == 3
    assert 0 <= wrote - series['mlagents_run_last_progress_timestamp_seconds{monitor="box",run="new"}'] < 1
    assert series['mlagents_monitor_alerts_waiting{destination="phone",monitor="box"}'] == 1
    assert series['mlagents_monitor_last_look_timestamp_seconds{monitor="box"}'] == unstarted.clock.now
    assert not any('"old"' in name for name in series)
    assert 'state="stalled"} 1.0' in step(3600) and 'run="new"' not in step(86400)


@linux_only("Windows has no umask")
def test_under_the_services_umask_the_exporter_can_read_the_metrics_and_the_page_keeps_its_permissions(unstarted):
    before = os.umask(0o077)
    try:
        step, metrics = start(unstarted, METRICS)
        step()
        step, page = start(unstarted, PAGE)
        first = step()
        page.chmod(0o640)
        assert step(3600) != first
    finally:
        os.umask(before)
    assert [path.stat().st_mode & 0o777 for path in (metrics.parent, metrics, page)] == [0o755, 0o644, 0o640]


def test_runs_of_one_name_under_two_paths_have_series_of_their_own(unstarted):
    unstarted.paths = [unstarted.results / "a", unstarted.results / "b"]
    for path in "ab":
        unstarted.trainer(f"{path}/run").launch().train([1])
    step, _ = start(unstarted, METRICS)
    assert step().count("\nmlagents_behavior_steps{") == 2


def test_a_file_that_cannot_be_written_is_told_once_and_tried_again(unstarted):
    step, file = start(unstarted, PAGE)
    file.parent.write_text("in the way")
    assert [step(200) for _ in range(5)] == [None] * 5
    assert [event.cause for event in Journal(unstarted.database).of_kind("trouble", since=0)] == ["file_not_written"]
    file.parent.unlink()
    assert "Training report" in step()


def test_watch_and_status_do_not_load_the_libraries_of_these_files():
    code = "import sys, mlagents_monitor.cli.summaries, mlagents_monitor.reports.fields\n"
    code += "import mlagents_monitor.monitor.daemon\n"
    code += "assert not {'jinja2', 'prometheus_client'} & sys.modules.keys()"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, input=b"").returncode == 0
