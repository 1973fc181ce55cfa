"""A fault in what the page is made of is shown, and the page still comes."""

import time

from support.training import Clock, Trainer, rising

from mlagents_monitor.config import load
from mlagents_monitor.reports.page import page
from mlagents_monitor.reports.summary import Summarizer
from mlagents_monitor.results.discovery import list_run, locate


def test_data_that_cannot_be_packed_hides_only_its_own_charts(tmp_path):
    runs, now = [], time.time()
    for name in ("good", "bad"):
        location = locate(str(Trainer(tmp_path / name, Clock()).launch().train(rising(10)).folder))
        summarizer = Summarizer(location, load(use_file=False), print, "curves")
        runs.append(summarizer.summary(list_run(location), [], now))
    stats = runs[1].behaviors[0].logged.stats
    stats["Odd"] = type(next(iter(stats.values())))([1], ["no number"])
    text = b"".join(page(runs, [str(tmp_path)], now)).decode()
    assert "hides the charts of bad: " in text and text.count('"metric":"Environment/Cumulative Reward"') == 1
