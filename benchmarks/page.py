"""The report's size, and how quickly Chromium answers on it: python benchmarks/page.py RESULTS

It needs Chromium, its driver, and the `test` extra. Times are the CPU time of the page's main thread, layout included.
"""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import generate  # noqa: F401  It puts the tests' `support` on the path.
from support.browser import Chromium
from support.command import COMMAND

TYPE = "const box = document.querySelector('#filter'); box.value = {!r}; box.dispatchEvent(new Event('input'))"
LARGEST = "[...document.querySelectorAll('.ranking[open]')].sort((a, b) => b.innerHTML.length - a.innerHTML.length)[0]"
DEEDS = {
    "filter by one letter": TYPE.format("r"),
    "filter by a setting": TYPE.format("hidden_units=512"),
    "zoom": f"{LARGEST}.scrollIntoView(), {LARGEST}.querySelector('[title=\"Zoom in\"]').click()",
    "choose a run": f"{LARGEST}.querySelector('input').click()",
    "open a run": f"{LARGEST}.querySelector('tbody a').click()",
    "return to the table": "document.querySelector('.shown .back').click()",
    "clear the filter": TYPE.format(""),
}
ROUNDS = 5


def cpu_seconds(browser):
    browser.driver.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")
    metrics = browser.driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
    return next(metric["value"] for metric in metrics if metric["name"] == "ThreadTime")


def main():
    with tempfile.TemporaryDirectory() as folder:
        page, times = Path(folder, "report.html"), {name: [] for name in ("load", *DEEDS)}
        subprocess.run([*COMMAND, "report", sys.argv[1], "-o", page, "--state-dir", Path(folder, "state")], check=True)
        print(f"{page.stat().st_size / 1e6:.1f} MB")
        with Chromium() as browser:
            for _ in range(ROUNDS):
                browser.driver.switch_to.new_window("tab")
                browser.open(page)
                browser.driver.execute_cdp_cmd("Performance.enable", {})
                before = cpu_seconds(browser)
                browser.driver.refresh()
                times["load"].append((after := cpu_seconds(browser)) - before)
                before = after
                for name, script in DEEDS.items():
                    browser.run(script)
                    times[name].append((after := cpu_seconds(browser)) - before)
                    before = after
            print(*browser.console())
    for name, seconds in times.items():
        print(f"{name}: {statistics.median(seconds) * 1000:.0f} ms")


if __name__ == "__main__":
    main()
