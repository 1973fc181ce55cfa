"""What the page's charts show in a real Chromium: their steps, marks, readings, means and saved files."""

import sys
import time
from xml.etree import ElementTree

import pytest
from support.sweep import tuned
from support.training import Clock, Trainer, rising

from mlagents_monitor.config import load
from mlagents_monitor.reports.cache import read_runs
from mlagents_monitor.reports.page import page
from mlagents_monitor.results.discovery import locate, scan

MARKUP = "a&amp;b 'é走" if sys.platform == "win32" else "<img src=x>&\"'é走"
LEFT, UP, RIGHT, DOWN, END, HOME = "\ue012\ue013\ue014\ue015\ue010\ue011"
CHART, OWN_CHART, SVG = ".ranking .chart", ".shown .chart", "{http://www.w3.org/2000/svg}"


def write_runs(results):
    def launch(name, batch_size):
        return tuned(Trainer(results / name, Clock(time.time() - 9000), max_steps=40_000), batch_size=batch_size)

    for seed, (length, top) in enumerate([(40, 100), (40, 80), (30, 30)], 1):
        trainer = launch(f"seed-{seed}", 64)
        for reward in rising(20, top) + [top] * (length - 20):
            trainer.summary(reward, tags={"Game/Hits": seed * 10 + (seed == 3) * 30})
        trainer.exit()
        with (trainer.folder / "configuration.yaml").open("a") as file:
            file.write(f"env_settings:\n  seed: {seed}\n")
    # Its spike lies beside the line of seed-2, and far from its own level.
    launch(MARKUP, 128).train(rising(20, 50) + [50] * 9 + [82] + [50] * 10).exit()
    broken = launch("broken", 256)
    for at, reward in enumerate(rising(20, 20)):
        broken.summary(reward, tags={f"Environment/Lesson Number/{name}": at // 10 for name in ("wall", "wind")})
        if at == 4:
            broken.checkpoint()
    for reward in (None, None, float("nan")):
        broken.summary(reward)
    broken.exit()


@pytest.fixture(scope="module")
def opened(need, tmp_path_factory):
    need("chromium", "chromedriver")
    from support.browser import Chromium

    folder = tmp_path_factory.mktemp("charts")
    write_runs(folder / "results")
    (folder / "config.toml").touch()
    settings = load(str(folder / "config.toml"), [str(folder / "results")], str(folder / "state"))
    root, now = locate(settings.paths[0]), time.time()
    runs = [r.summary for r in read_runs(list(scan(root, root.path, (), print)), settings, now, "curves")]
    (folder / "page.html").write_bytes(b"".join(page(runs, settings.paths, now)))
    with Chromium() as browser:
        browser.driver.execute_cdp_cmd(
            "Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(folder)}
        )
        yield browser, folder


@pytest.fixture
def browser(opened):
    browser, folder = opened
    browser.open(folder / "page.html", width=700, height=1300, scheme="dark")
    yield browser
    assert browser.console() == []


def press(browser, keys, chart=CHART):
    """What a screen reader is told after these keys."""
    browser.one(chart).send_keys(keys)
    return browser.texts("#spoken")[0]


def search(browser, words):
    browser.run("byId('filter').focus(), byId('filter').select()")
    browser.driver.execute_cdp_cmd("Input.insertText", {"text": words})


def steps_of_each_chart(browser):
    return browser.run("return all('.shown .chart').map(plot => Chart.of.get(plot).view.x)")


def test_every_chart_has_the_same_steps_a_legend_and_two_tab_stops(browser):
    browser.one(".more summary").click()
    assert steps_of_each_chart(browser) == [[0, 40_000]] * 5
    assert browser.texts(".more .legend")[1:] == ["broken", "broken", "seed-1seed-2seed-3"]
    assert (
        browser.run("return all('.more :is(.chart, .head *, .legend *)').filter(each => each.tabIndex >= 0).length")
        == 2 * 4
    )


def test_a_zoom_outlasts_a_filter_or_a_choice_only_if_it_shows_the_runs(browser):
    press(browser, END + "++++")
    search(browser, "broken")
    assert steps_of_each_chart(browser) == [[0, 23_000]] and "Reset" not in browser.texts(".head button")
    search(browser, "seed")
    press(browser, END + "++++")
    zoomed = steps_of_each_chart(browser)
    browser.one("[aria-label='Choose seed-1']").click()
    assert steps_of_each_chart(browser) == zoomed != [[0, 40_000]]


def test_pointing_at_a_thin_lines_point_gives_its_run(browser):
    place = "const c = Chart.of.get(arguments[0]), box = c.plot.getBoundingClientRect();"
    x, y = browser.run(place + "return [box.left + c.X(30000), box.top + c.Y(82)]", browser.one(CHART))
    browser.driver.execute_cdp_cmd("Input.dispatchMouseEvent", {"type": "mouseMoved", "x": x, "y": y})
    assert browser.texts("#tip") == [f"{MARKUP}\nstep 30,000\nReward: 82\nLevel near here: 50"]


def test_the_arrows_read_values_and_a_zoom_follows_them(browser):
    assert press(browser, RIGHT).startswith("seed-1. step 1,000. Reward: ")
    assert press(browser, END + LEFT) == "seed-1. step 39,000. Reward: 100"
    assert press(browser, DOWN) == "seed-2. step 39,000. Reward: 80"
    assert browser.texts("#tip") == ["seed-2\nstep 39,000\nReward: 80"]
    assert press(browser, UP + "+++" + HOME).startswith("seed-1. step 1,000.")
    assert steps_of_each_chart(browser) == [[0, pytest.approx(40_000 * 0.7**3)]]


def test_marks_lie_in_their_chart_and_say_which_they_are(browser):
    browser.driver.find_element("link text", "broken").click()
    assert steps_of_each_chart(browser) == [[0, 23_000]] * 4
    assert "It had a NaN or an infinity at step 23k." in press(browser, END, OWN_CHART)
    assert "to lesson 1 of wall and lesson 1 of wind." in press(browser, LEFT * 9, OWN_CHART)
    browser.act().move_to_element(browser.one(".shown path.saved")).perform()
    assert "Checkpoint of step 5,000" in browser.texts("#tip")[0]


def test_seeds_have_a_mean_only_where_all_of_them_have_data(browser):
    browser.one(".means input").click()
    assert browser.texts(".legend > *")[0] == "Group A (seed-1, …): mean level of 3 runs"
    assert "band: from the lowest run to the highest" in browser.texts(".key")
    assert press(browser, END).endswith("step 30,000. Reward: 70. Its runs: 30 to 100")
    assert press(browser, DOWN + END) == "seed-1. step 40,000. Level near here: 100"
    browser.one(".more summary").click()
    assert press(browser, END, "[id$=Hits]").endswith("3 runs. step 30,000. Game/Hits: 30. Its runs: 10 to 60")
    browser.run("scrollTo(0, 0)")
    for name in ("seed-1", "seed-2"):
        browser.one(f"[aria-label='Choose {name}']").click()
    assert press(browser, END).endswith("of 2 of its 3 runs. step 40,000. Reward: 90. Its runs: 80 to 100")


def test_a_saved_chart_stands_alone_in_light_colours_with_the_zoom_and_names_as_text(browser, opened):
    press(browser, END + "\ue008" + RIGHT * 2)  # With Shift.
    browser.one(".save").click()
    browser.wait_for((file := opened[1] / "Walker-Reward.svg").exists)
    figure = ElementTree.parse(file).getroot()
    texts = [text.text for text in figure.iter(f"{SVG}text")]
    assert {"Step", "Reward", "seed-1", MARKUP, "40k"} <= set(texts) and "10k" not in texts
    assert figure.find(f"{SVG}rect").get("fill") == "#fff"
    assert not any(word in file.read_text("utf-8") for word in ("class=", "style", "var(", "undefined", "NaN"))
    signs = [each.get("d") for each in figure.iter(f"{SVG}path") if each.get("d").startswith("M0.0 0.0m")]
    assert len(set(signs)) == len(signs) == 5
