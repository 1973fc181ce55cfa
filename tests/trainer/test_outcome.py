import pytest
from support.command import WINDOWS

from mlagents_monitor.monitor.launch_claims import StopRequest
from mlagents_monitor.trainer.outcome import outcome, shell_code

FRAMES = 'Traceback (most recent call last):\n  File "learn.py", line 3, in <module>\n    main()\n    ^^^^^^\n'
NO_UNITY = "UnityTimeOutException: The Unity environment took too long to respond. Make sure that :"
BAD_YAML = "yaml.scanner.ScannerError: while scanning\nfound character '\\t'\n  in \"w.yaml\", line 3\n"


def why(code, tail="", secrets=(), asked=None):
    found = outcome(code, tail, asked, secrets)
    return found.cause, found.error


@pytest.mark.parametrize(
    ("tail", "error"),
    [
        (f"{FRAMES}KeyError: 1\n\nDuring handling, another occurred:\n\n{FRAMES}OSError: two\n", "OSError: two"),
        (f"{FRAMES}{NO_UNITY}\n\t It needs no click\n[INFO] bye\n", f"{NO_UNITY} It needs no click"),
        (FRAMES + BAD_YAML, " ".join(BAD_YAML.split())),
        (f"{FRAMES}OSError: real\nException ignored in: <function>\n{FRAMES}TypeError: late\n", "OSError: real"),
        (f"{FRAMES}\x1b[1;35mOSError\x1b[0m: \x07bell\r\n".replace("\n", "\r\n"), "OSError: ?bell"),
        ("usage: x\nmlagents-learn: error: unrecognized arguments: -z\n", "mlagents-learn: error: unrecognized arg"),
        ("python: No module named mlagents\n", "python: No module named mlagents"),
        (f"{FRAMES}ValueError: {'x' * 50_000}", "ValueError: " + "x" * 287 + "…"),
    ],
    ids=range(8),
)
def test_a_crash_is_told_by_the_line_that_ends_its_traceback(tail, error):
    cause, found = why(1, tail)
    assert cause == "crashed" and found.startswith(error) and len(found) < len(error) + 12


def test_an_ordinary_last_line_is_not_taken_for_the_error():
    assert why(3, "[INFO] Walker. Step: 500.\n")[1] == "exit code 3"


def test_an_exception_that_it_got_over_does_not_make_a_crash_of_a_clean_exit():
    assert why(0, f"{FRAMES}OSError: a worker, which was restarted\n") == ("stopped", None)


def test_a_crash_while_it_saves_is_a_crash_though_it_was_asked_to_stop():
    assert why(1, f"{FRAMES}OSError: disk\n", asked=StopRequest("h", 1, 0, "ctrl_c")) == ("crashed", "OSError: disk")


def test_the_games_arguments_and_urls_stay_out_of_the_error():
    tail = f"{FRAMES}OSError: ['game', '-p', 'k9', '--key=abcdef'] in app 5 for abcdef at https://x/y --env-args z\n"
    error = why(1, tail, ("-p", "k9", "--key=abcdef"))[1]
    assert error == "OSError: ['game', '...', '...', '...'] in app 5 for ... at https://... --env-args ..."


@pytest.mark.skipif(WINDOWS, reason="Windows has no signals")
@pytest.mark.parametrize(
    ("code", "told", "exit_code"),
    [
        (-9, ("killed", "SIGKILL"), 137),
        (137, ("killed", "SIGKILL"), 137),
        (-15, ("killed", "SIGTERM"), 143),
        (-11, ("crashed", "SIGSEGV"), 139),
        (-2, ("stopped", None), 130),
    ],
)
def test_a_signal_is_named_also_where_a_shell_reports_it(code, told, exit_code):
    assert (why(code), shell_code(code)) == (told, exit_code)


def test_windows_own_exit_codes_are_understood_and_passed_on():
    assert (why(0xC0000005), why(0xC000013A)) == (("crashed", "exit code 0xC0000005"), ("stopped", None))
    assert shell_code(0xC0000005) & 0xFFFFFFFF == 0xC0000005 and shell_code(0xC0000005) < 0


QUIT = "[WARNING] Restarting worker[0] after 'Communicator has exited.'\n"
TIMED_OUT = f"{FRAMES}mlagents_envs.exception.{NO_UNITY}\n"


@pytest.mark.parametrize(
    ("code", "tail", "in_editor", "told"),
    [
        (1, QUIT + TIMED_OUT, True, ("stopped", "editor")),
        (1, f"{QUIT}Start training by pressing the Play button\n{TIMED_OUT}", False, ("stopped", "editor")),
        (1, QUIT + TIMED_OUT, False, ("crashed", None)),
        (1, TIMED_OUT, True, ("crashed", None)),
        (1, f"{QUIT}Restarting worker[0] after 'The Unity environment took\n{TIMED_OUT}", True, ("crashed", None)),
        (0, f"{QUIT}Worker 0 exceeded the allowed number of restarts.\n", False, ("crashed", None)),
        (0, f"{QUIT}Worker 0 exceeded the allowed number of restarts.\n", True, ("stopped", None)),
    ],
    ids=range(7),
)
def test_the_editors_stop_button_is_no_crash_but_a_built_game_that_quits_is(code, tail, in_editor, told):
    found = outcome(code, tail, None, (), in_editor=in_editor)
    assert (found.cause, found.stopped_by) == told
