"""What a real Chromium and a real Firefox make of the report."""

import sys
import time

import pytest
from support.sweep import tuned
from support.training import Clock, Trainer, rising

from mlagents_monitor.config import load
from mlagents_monitor.reports.cache import read_runs
from mlagents_monitor.reports.page import page
from mlagents_monitor.results.discovery import locate, scan

MARKUP = "a&amp;b 'é走" if sys.platform == "win32" else "<img src=x onerror=console.error(1)>\"'{{7}} é走"
STAT = "Game/</script><img src=x>"
RANKED = ["good", "fallen", "wild", "live", MARKUP]
TAB, END, HOME, PAGE_UP, RIGHT, DOWN = "\ue004\ue010\ue011\ue00e\ue014\ue015"
CHART = ".ranking .chart"


def write_sweep(results):
    def launch(name, ago, batch_size):
        trainer = Trainer(results / name, Clock(time.time() - ago), max_steps=60_000)
        return tuned(trainer, batch_size=batch_size, learning_rate=0.0003)

    good = launch("sweep/good", 9000, 64)
    for reward in rising(60, 1000):
        good.summary(reward, tags={STAT: 1e30, "Policy/Learning Rate": 3e-4, "Losses/Value Loss": 1e-30 * reward})
    good.exit()
    launch("sweep/fallen", 8000, 1024).train(rising(40, 800) + [50] * 20, 20).exit()
    launch("sweep/wild", 8000, 10).train([100] + [-1e6] * 9 + [600] * 50).exit()
    launch(f"sweep/{MARKUP}", 7000, 128).train(rising(10, 300))
    return launch("sweep/live", 105, 256).train(rising(10, 500), 5)


def write_page(folder, now, renewed=None):
    (folder / "config.toml").touch()
    settings = load(str(folder / "config.toml"), [str(folder / "results")], str(folder / "state"))
    root = locate(settings.paths[0])
    runs = [r.summary for r in read_runs(list(scan(root, root.path, (), print)), settings, now, "curves")]
    (folder / "new.html").write_bytes(b"".join(page(runs, settings.paths, now, renewed)))
    return (folder / "new.html").replace(folder / "page.html")


@pytest.fixture(scope="module")
def chromium(need):
    need("chromium", "chromedriver")
    from support.browser import Chromium

    with Chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def sweep_page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    write_sweep(folder / "results")
    return write_page(folder, time.time())


@pytest.fixture
def browser(chromium, sweep_page):
    chromium.open(sweep_page, height=1400)
    yield chromium
    assert chromium.console() == []
    assert all(url.startswith("file:") and "/page.html" in url for url in chromium.requests())


@pytest.fixture(params=["chromium", pytest.param("firefox", marks=pytest.mark.slow)])
def each_browser(request, need):
    if request.param == "chromium":
        yield request.getfixturevalue("browser")
        return
    need("firefox-esr", "geckodriver")
    from support.browser import Firefox

    with Firefox() as browser:
        yield browser


def axes(browser):
    return browser.texts(f"{CHART} .xs text"), browser.texts(f"{CHART} .ys text")


def search(browser, words):
    browser.run("arguments[0].focus(), arguments[0].select()", browser.one("#filter"))
    browser.act().send_keys(words).perform()
    return browser.texts("tbody th a")


def choose(browser, name):
    browser.one(f"[aria-label='Choose {name}']").click()


def test_what_needs_attention_is_at_the_top_and_names_stay_text(browser):
    assert browser.texts("#attention b") == ["sweep/fallen: collapsed", f"sweep/{MARKUP}: stalled"]
    assert browser.texts("#training a") == ["sweep/live"] and browser.texts(".winner a") == ["good"]
    browser.one(".more summary").click()
    assert browser.texts(".more h4") == ["Entropy", STAT, "Value loss", "Learning rate"]
    assert browser.texts("tbody th a") == browser.texts(".legend a") == RANKED
    assert browser.run("return document.images") == []


def test_the_filter_knows_whole_names_and_every_setting_by_its_value(browser):
    assert search(browser, "batch_size=10") == ["wild"]
    assert search(browser, "hyperparameters.batch_size: 1024") == search(browser, "sweep/fallen") == ["fallen"]
    assert search(browser, "learning_rate=3.0e-4 checkpoint_interval=500k") == RANKED
    assert search(browser, "training") == browser.texts(".legend a") == ["live"] and axes(browser)[0][-1] == "10k"
    assert search(browser, "batch_size=1") == [] and browser.texts("output") == ["0 found"]


def table(browser):
    return browser.texts("tbody th a, tr.group")


def test_a_sort_keeps_the_unranked_apart_and_can_be_undone(browser):
    ranked, heading = table(browser), browser.one("thead th:last-child button")
    assert browser.texts(".apart") == ["It differs in batch_size 64 (also tried: 1024, 10, …)."]
    orders = [heading.click() or table(browser) for _ in range(3)]
    assert orders[0] == ["fallen", "live", "good", "wild", "Not ranked", MARKUP]
    assert orders[1] == ["wild", "good", "live", "fallen", "Not ranked", MARKUP] and orders[2] == ranked
    heading.click(), browser.one(".unsort").click()
    assert table(browser) == ranked and browser.texts(".unsort, [aria-sort]") == []


def test_a_tick_never_hides_what_the_filter_found_without_a_word(browser):
    choose(browser, "good")
    assert search(browser, "wild") == ["wild"] and browser.texts(".panel .legend a") == ["good", "wild"]
    search(browser, "completed")
    assert browser.texts(".panel .legend a") == ["good"] and "found 2 more" in browser.texts(".left-out")[0]


def test_a_table_is_one_tab_stop_and_the_arrows_reach_all_of_it(browser):
    def press(*keys):
        browser.act().send_keys(*keys).perform()
        return browser.run("return document.activeElement.textContent")

    browser.run("arguments[0].focus()", browser.one(".scroll"))
    assert press(DOWN, DOWN) == "fallen" and press(END) == "1024"
    press(HOME, " ")
    assert browser.texts(".panel .legend a") == ["fallen"] and press(PAGE_UP, RIGHT) == "Model"
    assert press(TAB).startswith("Entropy, losses")


def test_an_exact_name_comes_first_and_an_unknown_setting_is_not_a_missing_one(browser, tmp_path):
    for name, top in ("run10", 900), ("run11", 600), ("run1", 300):
        trainer = Trainer(tmp_path / "results" / name, Clock(time.time() - 9000), max_steps=30_000)
        tuned(trainer, batch_size=top).train(rising(30, top)).exit()
    for file in (tmp_path / "results" / "run11").rglob("*tfevents*"):
        file.unlink()
    browser.open(write_page(tmp_path, time.time()))
    assert search(browser, "RUN1")[0] == "run1" and table(browser)[:4] == ["Exact name", "run1", "Ranked", "run10"]
    assert search(browser, "memory=null") == ["run10", "run1"]
    assert browser.texts("output") == ["2 found, not known for 1 more"]


def test_a_wild_run_is_cut_at_the_edge_until_all_is_asked_for(browser):
    assert axes(browser)[1][-1] == "1,000" and browser.texts(".cut") == ["wild goes past the edge. Show all"]
    browser.one(".cut button").click()
    assert axes(browser)[1][0] == "-1M"


def test_the_keyboard_and_two_fingers_zoom_each_axis(browser):
    chart, (steps, values) = browser.one(CHART), axes(browser)
    chart.send_keys("\ue008\ue013\ue013")  # Shift and Up, twice.
    assert axes(browser)[0] == steps and axes(browser)[1] != values
    chart.send_keys("0")
    assert axes(browser) == (steps, values)
    x, y = chart.rect["x"] + chart.rect["width"] / 2, chart.rect["y"] + chart.rect["height"] / 2
    browser.touch(*([(x - reach, y - reach), (x + reach, y + reach)] for reach in (25, 50, 75, 100)))
    browser.wait_for(lambda: axes(browser)[0][0] == "25k")
    assert axes(browser)[1][0] == "400"


def test_a_run_has_its_own_view_whose_points_and_marks_explain_themselves(browser):
    browser.one("#attention a").click()
    assert browser.texts("h2") == ["sweep/fallen"] and browser.texts("h4") == ["Reward", "Entropy"]
    browser.act().move_to_element(browser.one(".shown .fall")).perform()
    [tip] = browser.texts("#tip")
    assert "000\nReward: 50\n" in tip and "It fell at step 41k." in tip and "UTC" in tip


def test_it_fits_a_phone_with_whole_badges_and_has_a_dark_mode(browser, sweep_page):
    background = "return getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] / 255"
    assert browser.run(background) > 0.9
    browser.open(sweep_page, width=340, scheme="dark")
    assert browser.run("return document.documentElement.scrollWidth") == 340 and browser.run(background) < 0.1
    edges = "return [...document.querySelectorAll(arguments[0])].map(e => e.getBoundingClientRect().right)"
    assert 0 < max(browser.run(edges, "tbody .badge")) <= browser.run(edges, ".scroll")[0]


def test_a_page_that_the_monitor_no_longer_renews_says_so_and_gives_no_all_clear(browser, tmp_path):
    assert browser.texts("#stale") == []
    (tmp_path / "results").mkdir()
    browser.open(write_page(tmp_path, time.time() - 7300, renewed=600))
    assert browser.texts("#age") == ["(2 hours ago)"] and "monitor has stopped" in browser.texts("#stale")[0]
    assert browser.texts("#attention") == []


def test_the_filter_choice_order_zoom_and_place_outlast_a_refresh_and_back(each_browser, tmp_path):
    def seen():
        top = browser.run("return document.querySelector('table').getBoundingClientRect().top")
        return browser.texts("tbody th a"), browser.texts(".legend a"), axes(browser), top

    browser, live = each_browser, write_sweep(tmp_path / "results")
    browser.open(write_page(tmp_path, time.time(), renewed=600), height=600)
    assert search(browser, "completed") == ["good", "fallen", "wild"]
    choose(browser, "fallen"), choose(browser, "good")
    browser.one("thead th:last-child button").click()
    chart, whole = browser.one(CHART), axes(browser)
    browser.run("arguments[0].scrollIntoView()", chart)
    browser.act().move_to_element(chart).click_and_hold().move_by_offset(200, -80).release().perform()
    order, drawn, zoomed, top = seen()
    before = order, drawn, zoomed, pytest.approx(top, abs=3)
    assert order == ["fallen", "good", "wild"] and drawn == ["fallen", "good"]
    assert zoomed[0][0] != whole[0][0] and zoomed[1][0] != whole[1][0]

    live.summary(float("nan"), gap=1)
    write_page(tmp_path, time.time(), renewed=600)
    browser.wait_for(lambda: "sweep/live: gave NaN" in browser.texts("#attention b") and axes(browser)[0])
    assert seen() == before
    browser.one(".legend a").click()
    assert browser.texts("h2") == ["sweep/fallen"]
    browser.driver.back()
    browser.wait_for(lambda: browser.texts("tbody th a"))
    assert seen() == before
