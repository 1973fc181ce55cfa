"""Why a launch ended, as a monitor that did not start it finds out."""

import os

import pytest
from support.training import rising

from mlagents_monitor.monitor.causes import LONGEST_WAIT
from mlagents_monitor.monitor.launch_claims import (
    Cause,
    LaunchNote,
    StopRequest,
    claim_signal,
    launches_of,
    record_launch,
    store_the_rest,
)
from mlagents_monitor.store import StoreError
from mlagents_monitor.store.trainer_notes import trainer_notes
from mlagents_monitor.text.event_json import event_fields

START = "Initialize engine version: 2022.3.4f1\nERROR: Shader Sprites/Default is not supported\nreward is NaN\n"
NULL = "NullReferenceException: Object reference not set to an instance of an object"
MONO = f"{NULL}\n  at Walker.OnActionReceived () [0x00011] in <8f2c>:0 \n \n(Filename: <8f2c> Line: 0)\n\n"
GRPC = "GRPC Exception: Status(StatusCode=Unavailable). Disconnecting from trainer.\n"
QUITS = "Shutting down\nMemory Statistics:\n" + "[ALLOC_TEMP_TLS] TLS Allocator\n  StackAllocators :\n" * 80
SEGV = "Caught fatal signal - signo:11 code:1 errno:0 addr:0x8"


def ended_with(watcher, *logs, before=()):
    trainer = watcher.trainer()
    for number, log in enumerate(before):
        trainer.write(trainer.folder / f"run_logs/Player-{number + 5}.log", log)
    trainer.launch().train(rising(4), 2)
    for number, log in enumerate(logs):
        trainer.write(trainer.folder / f"run_logs/Player-{number}.log", log)
    trainer.exit()
    watcher.look()
    [event] = watcher.of("ended_early")
    return event_fields(event)["cause"], event_fields(event)["error"]


@pytest.mark.parametrize(
    ("log", "fault"),
    [
        (START + MONO + QUITS, NULL),
        ((START + MONO + GRPC).replace("\n", "\r\n"), NULL),
        (f"{START}UnityAgentsException: too many\nUnity.MLAgents.Agent:Step (int)\n", "UnityAgentsException: too many"),
        (f"{START}{SEGV}\nObtained 9 stack frames.\n" + "#0  0x7f in abort\n" * 90, SEGV),
        (f"{START}Crash!!!\n" + "C:\\Windows\\ntdll.dll:ntdll.dll (00007FF), size: 2\n" * 900, "Crash!!!"),
        (START + GRPC, GRPC.strip()),
        (b"\xff\0" * 500_000 + b"\n" + MONO.encode(), NULL),
    ],
    ids=range(7),
)
def test_the_fault_at_the_end_of_unitys_log_is_quoted(watcher, log, fault):
    assert ended_with(watcher, log) == ("crashed", f"Player-0.log: {fault}")
    assert fault.rstrip(".") in watcher.text("ended_early")


@pytest.mark.parametrize(
    "log",
    ["", START + QUITS, MONO + "Episode ended\n" * 50, f"{NULL}\nwith no frames\n", SEGV + "\nfine" * 100_000],
    ids=range(5),
)
def test_with_no_fault_at_its_end_the_cause_is_unknown(watcher, log):
    assert ended_with(watcher, log) == ("unknown", None)
    assert "Stopped or crashed" in watcher.text("ended_early")


def test_the_log_of_an_earlier_launch_is_not_quoted(watcher):
    assert ended_with(watcher, START, before=[SEGV]) == ("unknown", None)


def test_of_several_games_the_one_that_crashed_is_quoted(watcher):
    assert ended_with(watcher, GRPC, SEGV, GRPC)[1] == f"Player-1.log: {SEGV}"


def test_text_from_the_log_stays_a_short_line_of_text(watcher):
    error = ended_with(watcher, f"OddException: \x1b[2J json://host/token {'y' * 9000}\n  at A.B ()\n")[1]
    assert error.isprintable() and len(error) <= 300 and "token" not in error


def attended(watcher, trainer, **fields):
    record_launch(
        os.path.realpath(trainer.folder), "1", LaunchNote(watcher.clock.now - 100, trainer.host, trainer.pid, **fields)
    )


def test_an_ending_waits_for_the_exit_code_that_run_is_about_to_record(watcher):
    trainer = watcher.trainer().launch().train(rising(4), 2)
    attended(watcher, trainer)
    trainer.exit()
    watcher.look()
    watcher.look(5)
    assert watcher.story() == "started"
    attended(watcher, trainer, ended=watcher.clock.now, outcome=Cause("crashed", "MemoryError"))
    watcher.look()
    assert "Crashed at step 4k of 100k. Error: MemoryError." in watcher.text("ended_early")


def test_it_does_not_wait_for_ever_for_a_trainer_that_hangs_on_its_way_out(watcher):
    trainer = watcher.trainer().launch().train(rising(4), 2)
    attended(watcher, trainer)
    trainer.exit()
    watcher.look()
    watcher.look(LONGEST_WAIT)
    assert [event.cause for event in watcher.of("ended_early")] == ["unknown"]


def test_the_records_of_one_launch_say_nothing_of_the_next_though_it_has_the_same_pid(watcher):
    trainer = watcher.trainer(host="container", pid=1).launch().train(rising(4), 2)
    asked = StopRequest("container", 1, watcher.clock.now, "stop")
    claim_signal(asked, 0, own_child=False)
    attended(watcher, trainer.exit(), ended=watcher.clock.now, outcome=Cause("stopped", None, "stop"))
    watcher.look()
    trainer.launch().train(rising(4), 2).exit()
    watcher.look()
    assert [event.cause for event in watcher.of("ended_early")] == ["stopped", "unknown"]


def test_a_death_that_only_run_could_see_is_told_once(watcher):
    trainer = watcher.trainer().launch().train(rising(4), 2, after=watcher.look)
    attended(watcher, trainer, ended=watcher.clock.now, outcome=Cause("killed", "SIGKILL"))
    watcher.look(10)
    trainer.train([90], after=watcher.look)
    assert watcher.story() == "started died unstalled" and watcher.of("died")[0].error == "SIGKILL"


def test_with_no_room_only_run_signals_its_child_and_it_stores_that_when_it_can(tmp_path):
    (area := tmp_path / "xdg-state").write_text("a file where the folder should be")
    asked = StopRequest("host", 1, 2.0, "ctrl_c")
    with pytest.raises(StoreError):
        claim_signal(asked, 0, own_child=False)
    assert [claim_signal(asked, 0, own_child=True) for _ in range(2)] == [True, False]
    record_launch("run", "1", LaunchNote(1.0))
    assert launches_of("run") == [LaunchNote(1.0)]
    area.unlink()
    store_the_rest()
    assert len(trainer_notes().starting_with("signal ") + trainer_notes().starting_with("launch ")) == 2
