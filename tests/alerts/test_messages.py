import pytest
from PIL import Image
from support.training import LESSON, rising, status_text

from mlagents_monitor.text import numbers
from mlagents_monitor.text.chart import draw_chart
from mlagents_monitor.text.messages import compose


def alerts(watcher):
    return [event for event in watcher.events if event.event not in ("found", "progress")]


def all_messages(events, now):
    messages = []
    while events:
        message, taken = compose(events, now, backlog=True)
        messages.append(message)
        events = [event for at, event in enumerate(events) if at not in taken]
    return messages


def test_a_regression_reads_main_facts_first(watcher):
    watcher.trainer("worm-3", max_steps=10**7, every=100_000).launch().train([1084] * 61 + [412] * 3, 60, gap=97)
    watcher.look()
    message, _ = compose(watcher.of("regression"), watcher.clock.now, backlog=False)
    lines = message.body.splitlines()
    assert (message.title, message.severity) == ("worm-3: reward regression", "warning")
    assert lines[0] == "Walker fell to 412 from a best of 1,084 (-62%), since step 6.2M."
    assert lines[1].startswith("Step 6.4M of 10M, about 58 min to go, on gpu-box at ")
    assert lines[2:4] == [
        "Model to use: Walker-6000000.onnx (estimated reward 1,084).",
        "A copy is kept. To get it: mlagents-monitor best worm-3",
    ]
    assert lines[4].endswith("run: mlagents-monitor run --from-best -- mlagents-learn CONFIG.yaml --run-id=worm-3")
    assert lines[5] == "███████████████▁" and message.chart


def test_an_ending_sums_the_run_up_and_names_the_model_to_use(watcher):
    watcher.trainer(max_steps=30_000).launch().train([50] * 22 + [5] * 8, 10, gap=150).exit()
    watcher.look()
    text = watcher.text("completed")
    assert "Walker: final reward 5, best 50." in text and "Ran for 1 h 15 min" in text
    assert "Model to use: Walker-20000.onnx (estimated reward 50)" in text and "resume" not in text


def test_a_run_copied_in_whole_is_one_message(watcher):
    watcher.trainer(max_steps=60_000).launch().train(rising(30) + [1] * 10 + [100] * 20, 2).exit()
    watcher.look()
    [message] = all_messages(alerts(watcher), watcher.clock.now)
    assert message.title == "run: reward regression, then reward recovered, then completed"
    assert all(word in message.body for word in ("started", "regression", "recovered", "2 new checkpoints"))


def test_a_long_backlog_keeps_every_alarm_in_order_and_within_the_limit(watcher):
    names = [f"{'a-long-name-' * 4}{n:02}" for n in range(30)]
    for name in names:
        watcher.trainer(name).launch().train(rising(20) + [0] * 3, 2).exit()
    watcher.look()
    messages = all_messages(alerts(watcher), watcher.clock.now)
    assert all(len(message.title) + len(message.body) < 1800 for message in messages)
    assert all(len(message.body) > 1300 for message in messages[:-1])
    text = "\n".join(f"{message.title}\n{message.body}" for message in messages)
    assert all(f"{name}: ended early" in text and f"{name}: reward regression" in text for name in names)


@pytest.mark.parametrize("room", [40, 160, 500, 1024])
def test_a_backlog_fits_any_room_and_each_event_is_in_one_message(watcher, room):
    for name in ("a", "b" * 100, "c"):
        trainer = watcher.trainer(name)
        for _ in range(4):
            trainer.launch().train(rising(20) + [0] * 3, 5).exit()
            watcher.look()
    events, count = alerts(watcher), 0
    while events:
        message, taken = compose(events, watcher.clock.now, backlog=True, room=room)
        assert taken and len(message.title + message.body) <= room
        events, count = [event for at, event in enumerate(events) if at not in taken], count + 1
    assert count <= len(alerts(watcher)) * 150 / room


def test_good_news_does_not_hide_an_alarm_that_stands(watcher):
    trainer = watcher.trainer().launch().train([1, float("nan")], after=watcher.look)
    watcher.look(after=400)
    trainer.train([1], after=watcher.look)
    [message] = all_messages(alerts(watcher), watcher.clock.now)
    assert message.title.startswith("run: non-finite numbers (NaN), then stalled, then unstalled")
    assert message.severity == "failure" and message.body.startswith("Walker has NaN")


def test_an_alarm_goes_first_and_in_full_while_many_runs_have_routine_news(watcher):
    for name in "abcdefg":
        watcher.trainer(name).launch().train(rising(5), 5)
    watcher.trainer("z").launch().train(rising(5)).exit()
    watcher.look()
    message, _ = compose(alerts(watcher), watcher.clock.now, backlog=False)
    assert message.title == "z: ended early" and "To resume" in message.body and message.chart


def test_names_stay_text(watcher):
    watcher.save(status_text([1], behavior="\x1b[31mred\nline\u202e\ud800" + "x" * 5000))
    message, _ = compose(watcher.of("checkpoint"), watcher.clock.now, backlog=False)
    assert all(line.isprintable() for line in message.body.splitlines())
    assert message.body.startswith("?[31mred line??") and len(message.body) < 400


@pytest.mark.parametrize("rewards", [rising(600) + [0] * 9, [0, 0], [-1e30, 1e30], [1e-30, 2e-30], [3e38, 3e38]])
def test_a_chart_is_drawn_for_any_curve(watcher, tmp_path, rewards):
    trainer = watcher.trainer(max_steps=10**7).launch()
    trainer.summary(rewards[0], tags={LESSON: 0})
    trainer.summary(rewards[0], tags={LESSON: 1})
    trainer.train(rewards, 100).exit()
    watcher.look()
    [standing] = watcher.of("ended_early")[0].behaviors
    draw_chart(standing, standing.picture, tmp_path / "chart.png")
    with Image.open(tmp_path / "chart.png") as image:
        colours = {colour for _, colour in image.getcolors(1 << 20)}
        assert image.size == (900, 550) and (0x1A, 0x5F, 0xC4) in colours
        assert ((0xFD, 0xE8, 0xE8) in colours) == (len(rewards) > 2)


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        (numbers.progress(9_999_000, 10**7), "9.99M of 10M"),
        (numbers.progress(31_000, 30_000), "30k of 30k"),
        (numbers.steps(950), "950"),
        (numbers.steps(5_499_000), "5.5M"),
        (numbers.steps(999_900), "1M"),
        (numbers.number(-0.0), "0"),
        (numbers.number(99.99), "100"),
        (numbers.number(1007.51, 1), "1,007.5"),
        (numbers.fall(-30, -10, "reward"), "-20"),
        (numbers.fall(1111, 1200, "elo"), "-89"),
        (numbers.duration(4320), "1 h 12 min"),
        (numbers.duration(3599), "1 h"),
        (numbers.duration(3 * 86400 + 7300), "3 d 2 h"),
    ],
)
def test_figures(shown, expected):
    assert shown == expected
