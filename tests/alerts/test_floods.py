"""No cause floods: its repeats are folded, with a count."""

import pytest
from support.post import Post, table, titles
from support.training import rising

from mlagents_monitor.text.messages import Message
from mlagents_monitor.tracking.events import Event
from mlagents_monitor.tracking.facts import Recovery, Restart


@pytest.fixture
def post(unstarted, hook):
    return Post(unstarted, "stall_after = '30d'\n" + table(hook.url))


def crash(post, trainer, rounds, pause=0):
    for _ in range(rounds):
        trainer.launch().train([1], after=post.deliver).exit()
        post.deliver()
        post.deliver(after=pause)


def test_a_restart_loop_is_folded_and_summed_up_soon_after_it_stops(unstarted, hook, post):
    crash(post, unstarted.trainer(), 12)
    assert titles(hook) == ["run: started", "run: ended early", "run: resumed", "run: ended early", "run: resumed"]
    post.deliver(after=60)
    assert titles(hook)[5].startswith("run: ended early 10 times") and post.unsent() == {}
    assert "This has happened 10 times since" in hook.messages[5]["message"] and len(hook.messages) == 6


@pytest.mark.slow
def test_a_loop_that_goes_on_all_day_is_told_ever_more_rarely(unstarted, hook, post):
    crash(post, unstarted.trainer(), 70, pause=1200)
    post.deliver(after=3600)
    told = [event["event"] for message in hook.messages for event in message["events"]]
    assert len(hook.messages) <= 15 and told.count("ended_early") == 70


def leave(post):
    """As `run` exits. Gives how many alerts it leaves waiting."""
    left = post.couriers[0].before_exit(post.watcher.clock.now)
    post.deliver()
    assert sum(post.unsent().values()) == left
    return left


def test_a_loop_with_a_new_monitor_for_each_round_is_folded_and_its_last_word_is_an_ending(unstarted, hook, post):
    trainer = unstarted.trainer()
    for _ in range(12):
        post.start()
        crash(post, trainer, 1)
        left = leave(post)
    assert len(hook.messages) == 6 and titles(hook)[-1] == "run: ended early"
    assert left == 9 * 3  # Each round has a launch, a checkpoint and an ending.
    unstarted.clock.advance(3600)
    post.start()
    assert "ended early 9 times" in titles(hook)[-1] and post.unsent() == {}


def test_a_repeat_with_another_error_is_sent_before_the_monitor_exits(unstarted, hook, post):
    left = []
    for error in ("port 5005", "port 5006", "port 5007", "no memory"):
        post.start()
        failure = Event(
            "ended_early", unstarted.clock.now, "run", "run", "", cause="crashed", error=error, source=error
        )
        unstarted.monitor.tell(failure)
        post.deliver()
        left.append(leave(post))
    assert left == [0, 0, 1, 0] and "no memory" in hook.messages[-1]["message"]


def test_a_new_kind_of_alarm_is_not_held_by_a_loop(unstarted, hook, post):
    trainer = unstarted.trainer()
    crash(post, trainer, 5)
    trainer.launch().train([float("nan")], after=post.deliver)
    assert "NaN" in titles(hook)[-1] and post.unsent() == {}


def test_another_run_is_not_held_by_a_loop(unstarted, hook, post):
    crash(post, unstarted.trainer(), 5)
    crash(post, unstarted.trainer("other"), 1)
    assert titles(hook)[-2:] == ["other: started", "other: ended early"]


def test_a_loop_that_takes_a_new_run_id_each_time_is_folded_too(unstarted, hook, post):
    for number in range(25):
        crash(post, unstarted.trainer(f"try-{number}"), 1)
    post.deliver(after=60)
    assert len(hook.messages) <= 20 and post.unsent() == {}


def test_runs_that_are_stopped_by_hand_now_and_then_or_that_complete_are_told_at_once(unstarted, hook, post):
    crash(post, unstarted.trainer(), 4, pause=3600)
    short = unstarted.trainer("short", max_steps=1000)
    for _ in range(4):
        short.launch(force=True).train([1], after=post.deliver).exit()
        post.deliver()
    assert titles(hook).count("run: ended early") == titles(hook).count("short: completed") == 4


def test_a_disk_that_stays_full_is_told_once_and_hours_later_with_a_count(hook, post):
    for _ in range(14):
        post.couriers[0].direct = Message("cannot save its state", "The disk is full.", "failure")
        post.deliver(after=1800)
    assert len(hook.messages) == 2 and "It has happened 12 times since" in hook.messages[1]["message"]


def test_a_backlog_of_ended_then_resumed_leads_with_the_resume(unstarted, hook, post):
    hook.status = 503
    trainer = unstarted.trainer().launch().train(rising(5)).exit()
    post.deliver()
    trainer.launch().train([80], after=post.deliver)
    hook.status = 200
    post.deliver(after=300)
    [message] = hook.messages
    assert message["title"] == "run: resumed (earlier: ended early)" and message["type"] == "info"
    assert message["message"].startswith("Training goes on") and "To resume" not in message["message"]
    assert "ended early." in message["message"]


def test_among_several_runs_an_ending_that_is_over_is_not_the_title(unstarted, hook, post):
    hook.status = 503
    trainer = unstarted.trainer("a").launch().train(rising(5)).exit()
    unstarted.trainer("b", max_steps=1000).launch().train([1]).exit()
    post.deliver()
    trainer.launch().train([80], after=post.deliver)
    hook.status = 200
    post.deliver(after=300)
    [message] = hook.messages
    assert message["title"].startswith("b: completed")
    assert message["message"].index("a: resumed") < message["message"].index("a: started")


def test_a_loop_that_is_summed_up_just_after_a_launch_is_still_a_warning(unstarted, hook, post):
    trainer = unstarted.trainer()
    crash(post, trainer, 6)
    trainer.launch().train([1], after=post.deliver)
    post.deliver(after=120)
    assert titles(hook)[-1].startswith("run: keeps restarting (4 endings since ")
    assert hook.messages[-1]["type"] == "warning"


def restart(watcher, attempt, trigger="crashed"):
    restarts = [Restart(number, 9, trigger, settings={"learning_rate": 1 / number}) for number in range(1, attempt + 1)]
    path, recovery = str(watcher.results.resolve() / "run"), Recovery(restarts, goes_on=True)
    watcher.monitor.tell(Event("restarted", watcher.clock.now, "run", path, f"launch {attempt}", recovery=recovery))


def test_restarts_in_quick_succession_share_a_message_that_tells_of_each(unstarted, hook, post):
    for attempt in range(1, 7):
        restart(unstarted, attempt)
        post.deliver(after=10)
    assert titles(hook) == ["run: restarted (1 of 9)", "run: restarted (2 of 9)"] and leave(post) == 0
    last = hook.messages[2]
    assert all(f"({attempt} of 9)" in last["title"] + last["message"] for attempt in range(3, 7))
    assert all(f"learning_rate {rate}" in last["message"] for rate in ("0.25", "0.2"))


def test_a_restart_ends_a_regression_in_a_runs_story(unstarted, hook, post):
    hook.status = 503
    unstarted.trainer().launch().train(rising(20) + [0] * 3)
    post.deliver()
    restart(unstarted, 1, "regression")
    hook.status = 200
    post.deliver(after=300)
    assert titles(hook) == ["run: went back to its best model (1 of 9) (earlier: reward regression)"]
    assert "It now trains on" in hook.messages[0]["message"].splitlines()[0]


def test_many_collapses_at_once_all_arrive_in_few_messages(unstarted, hook, post):
    trainers = [unstarted.trainer(f"sweep/run-{number:02}").launch().train([100] * 20) for number in range(60)]
    post.deliver()
    for trainer in trainers:
        trainer.train([0] * 3, gap=0)
    post.deliver()
    text = "\n".join(f"{message['title']}\n{message['message']}" for message in hook.about("regression"))
    assert all(f"sweep/run-{number:02}: reward regression" in text for number in range(60)) and len(hook.messages) < 6
