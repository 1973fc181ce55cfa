import os
import time
from datetime import datetime, timedelta
from datetime import time as clock

import pytest
from support.post import Post, table, titles
from support.training import rising

from mlagents_monitor.config.values import next_time, quiet_hours, time_or_interval
from mlagents_monitor.errors import ConfigError
from mlagents_monitor.tracking.events import Event

CALM = "stall_after = '30d'\n"
EVENING = datetime(2024, 6, 3, 23, 30).timestamp()
MORNING = datetime(2024, 6, 4, 7, 0).timestamp()


@pytest.fixture
def post(unstarted, hook):
    unstarted.clock.now = EVENING
    return Post(unstarted, CALM + table(hook.url, quiet="23:00-07:00"))


def until(post, moment):
    post.deliver(after=moment - post.watcher.clock.now)


def test_alarms_go_through_and_the_rest_comes_as_one_message_afterwards(unstarted, hook, post):
    unstarted.trainer("steady").launch().train(rising(20), 2, after=post.deliver)
    unstarted.trainer("done", max_steps=5000).launch().train(rising(5)).exit()
    unstarted.trainer("falls").launch().train(rising(20) + [0] * 3, 10, after=post.deliver)
    post.start()
    until(post, MORNING - 5)
    assert titles(hook) == ["falls: reward regression"] and "checkpoint" not in hook.messages[0]["message"]
    until(post, MORNING)
    assert titles(hook)[1:] == ["During quiet hours: done completed, and news of 2 more runs"] and post.unsent() == {}
    lines = {line.partition(":")[0]: line for line in hook.messages[1]["message"].splitlines()}
    assert "10 new checkpoints" in lines["steady"] and "Reached step 5k of 5k" in lines["done"]
    # Without the alarm that overtook it, the start would seem to be the run's last word.
    assert lines["falls"].index("started") < lines["falls"].index("regression")


def test_an_ending_wakes_its_owner_only_if_it_is_grave(unstarted, hook, post):
    level = unstarted.trainer("level", max_steps=10**7).launch().train(rising(20) + [100, 101] * 60, gap=90)
    post.deliver()
    level.exit()
    unstarted.trainer("crashed").launch().train(rising(5)).exit(save=False)
    post.deliver()
    assert titles(hook) == ["crashed: ended early"]
    until(post, MORNING)
    assert titles(hook)[1].startswith("During quiet hours: level ended early")


def test_a_night_of_many_runs_is_still_one_message(unstarted, hook, post):
    for number in range(40):
        unstarted.trainer(f"a-sweep-with-long-names/{number}", max_steps=2000).launch().train([1, 2], 1).exit()
    post.deliver()
    until(post, MORNING)
    [message] = hook.messages
    assert len(message["title"] + message["message"]) <= 1750 and post.unsent() == {}
    assert message["message"].endswith("more: see mlagents-monitor log")


def test_a_batch_that_falls_due_after_they_begin_waits_too(unstarted, hook):
    unstarted.clock.now = EVENING - 1800 - 200
    post = Post(unstarted, CALM + table(hook.url, quiet="23:00-07:00"))
    unstarted.trainer().launch().train(rising(7), 1, after=post.deliver)
    by_day = len(hook.messages)
    until(post, MORNING - 5)
    assert len(hook.messages) == by_day
    until(post, MORNING)
    assert titles(hook)[by_day:] == ["run: 2 new checkpoints"]


def test_taking_them_out_of_the_config_lets_the_alerts_go(unstarted, hook, post):
    unstarted.trainer().launch()
    post.deliver()
    post.start(CALM + table(hook.url))
    assert titles(hook) == ["run: started"]


def test_one_failure_just_before_them_is_not_an_hour_of_failing(unstarted, hook):
    unstarted.clock.now, hook.status = EVENING - 1800 - 20, 503
    post = Post(unstarted, CALM + table(hook.url, quiet="23:00-07:00"))
    unstarted.trainer().launch()
    post.deliver()
    post.wait(3 * 3600, every=1800)
    assert len(hook.requests) == 1 and not unstarted.of("trouble")


@pytest.fixture
def berlin():
    if not hasattr(time, "tzset"):
        pytest.skip("Windows has no TZ variable")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(os.environ, "TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("hours", "day", "minutes"),
    [
        ("23:00-07:00", "2024-03-30", 420),
        ("23:00-07:00", "2024-10-26", 540),
        ("23:00-02:30", "2024-10-26", 210),
        ("02:30-07:00", "2024-10-26", 330),
        ("23:00-02:30", "2024-03-30", 210),
        ("02:30-03:00", "2024-03-30", 0),
    ],
)
def test_a_night_in_which_the_clocks_change_is_one_unbroken_span(berlin, hours, day, minutes):
    quiet, noon = quiet_hours(hours, "quiet"), datetime.fromisoformat(f"{day} 12:00").timestamp()
    on = [now for now in range(int(noon), int(noon) + 22 * 3600, 60) if quiet.until(now)]
    assert len(on) == minutes and all(quiet.until(now) == on[0] + 60 * minutes for now in on)


@pytest.mark.parametrize("first", ["2024-03-29", "2024-10-25"])
@pytest.mark.parametrize("at", [clock(8), clock(2, 30)])
def test_a_daily_time_comes_once_a_day_when_the_clocks_change(berlin, first, at):
    day = datetime.fromisoformat(first)
    now = day.timestamp()
    for days in range(5):
        now = next_time(at, now)
        shown = datetime.fromtimestamp(now)
        assert shown.date() == (day + timedelta(days)).date() and shown.time() in (at, clock(3, 30))


@pytest.mark.parametrize(
    "text", ["23:00-07:00", "23:00 \u2013 7:00", "23-7", "11pm-7am", "11:00 PM to 7 AM", "23.00-07.00"]
)
def test_quiet_hours_as_people_type_them(text):
    assert str(quiet_hours(text, "quiet")) == "23:00-07:00"


@pytest.mark.parametrize(
    "text", ["", "23:00", "25:00-07:00", "23:60-07:00", "13pm-7am", "07:00-07:00", "1-2-3", "night"]
)
def test_other_quiet_hours_are_refused_by_their_key(text):
    with pytest.raises(ConfigError, match=r"^here: "):
        quiet_hours(text, "here")


def test_a_digest_is_at_a_time_of_day_or_after_a_duration():
    given = ("08:00", "8am", "24:00", "4h", "90s")
    assert [time_or_interval(text, "digest") for text in given] == [clock(8), clock(8), clock(0), 14400, 90]
    with pytest.raises(ConfigError, match="neither a time of day"):
        time_or_interval("25:00", "digest")


def test_a_start_that_failed_in_the_night_does_not_hide_the_ending_that_waited(unstarted, hook, post):
    unstarted.trainer(max_steps=5000).launch().train(rising(5)).exit()
    post.deliver()
    [done] = unstarted.of("completed")
    error = "Previous data from this run ID was found"
    unstarted.monitor.tell(
        Event("ended_early", unstarted.clock.now, "run", done.path, "", cause="crashed", error=error)
    )
    post.deliver()
    until(post, MORNING)
    crash, morning = (message["message"] for message in hook.messages)
    assert error in crash and "Reached step 5k of 5k" in morning and error not in morning
