import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support.command import linux_only, wait_for

from mlagents_monitor.config import load
from mlagents_monitor.config.destinations import checked_for_a_service
from mlagents_monitor.service import systemd
from mlagents_monitor.service.status import how_it_started
from mlagents_monitor.service.systemd import arguments_in, system_unit, user_unit

SHIPPED = Path(__file__).parents[2] / "systemd"
UNIT = "xdg/systemd/user/mlagents-monitor.service"


def test_the_shipped_units_come_from_the_same_source():
    assert (SHIPPED / "mlagents-monitor.service").read_text() == user_unit()
    assert (SHIPPED / "mlagents-monitor@.service").read_text() == system_unit()


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
@pytest.mark.parametrize("name", ["user.service", "system@.service"])
def test_systemd_accepts_the_units(tmp_path, name):
    program = tmp_path / "100% odd $name"
    program.symlink_to(sys.executable)
    system = system_unit().replace("/opt/mlagents-monitor/bin/mlagents-monitor", sys.executable)
    (tmp_path / name).write_text(system if "@" in name else user_unit([str(program), 'a "b" %z'], "/a b/%z:/c"))
    done = subprocess.run(["systemd-analyze", "verify", "--recursive-errors=no", tmp_path / name], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


def test_arguments_stay_text():
    assert 'ExecStart="/bin/m" "/a b/100%%/$$HOME/\\"q\\"\\n"\n' in user_unit(["/bin/m", '/a b/100%/$HOME/"q"\n'])


@pytest.fixture
def calls(home):
    """Puts a script in the place of systemctl, and gives the verbs that it has been called with."""
    systemctl, log = home.folder / "bin/systemctl", home.folder / "calls"
    systemctl.parent.mkdir()
    systemctl.write_text(f'#!/bin/sh\necho "$@" >> {log}\necho SubState=running\n')
    systemctl.chmod(0o755)
    log.touch()
    home.env["PATH"] = f"{systemctl.parent}{os.pathsep}{home.env['PATH']}"
    return lambda: " ".join(line.split()[1] for line in log.read_text().splitlines())


def with_the_unit_started(home, calls, *arguments, **options):
    """Runs a command, and starts the unit as systemd would. Gives what the command said, and stops the unit."""
    before, command = calls().count("restart"), home.start(*arguments, **options)
    wait_for(lambda: calls().count("restart") > before)
    monitor = home.start(*arguments_in((home.folder / UNIT).read_text())[2:])
    assert command.ended() == 0
    assert f"Started (pid {monitor.process.pid})" in command.lines[-1]
    monitor.stop()
    return "".join(command.lines)


@linux_only("systemd is Linux's")
def test_install_show_status_restart_and_remove(home, hook, calls):
    unit = home.folder / UNIT
    home.config.write_text("[heartbeat]\nurl_env = 'PING'")
    home.env |= {"LOGNAME": "x", "PING": hook.url.replace("json", "http", 1)}
    said = with_the_unit_started(home, calls, "service", "install", "50% runs-*", "--config", "config.toml")
    assert "enable-linger" in said and "set PING in" in said
    assert f'"watch" "{home.folder}/50%% runs-*" "--config" "{home.config}"' in unit.read_text()
    assert unit.read_text() in home.run("service", "show").out
    status = home.run("service", "status").out
    assert all(words in status for words in ("says: running", "journalctl", "50% runs-*", "No running monitor"))
    with_the_unit_started(home, calls, "service", "restart")
    home.config.write_text("oops")
    assert "until the config is mended" in home.run("service", "status").out
    assert "until the config is mended" in home.run("service", "restart").out
    home.run("service", "remove")
    assert calls() == "daemon-reload enable restart show restart show restart disable daemon-reload"
    assert not unit.exists() and "service install" in home.run("service", "restart", code=1).err


@linux_only("systemd is Linux's")
def test_install_and_status_name_a_mistake_on_which_watch_would_exit(home, calls):
    home.config.write_text("[[destination]]\nurl = 'jsno://127.0.0.1/s3cret'")
    said = home.run("service", "install", "--config", home.config, code=2).err
    assert "destination[0].url" in said and "s3cret" not in said and not calls() and not (home.folder / UNIT).exists()
    (home.folder / UNIT).parent.mkdir(parents=True)
    (home.folder / UNIT).write_text(user_unit(["python", "watch", "--config", str(home.config)]))
    home.config.write_text("[[destination]]\nurl_env = 'ONLY_THE_SERVICES'\nquiet = '23h-7h'")
    assert "until the config is mended: destination[0].quiet" in home.run("service", "status").out


@linux_only("systemd is Linux's")
def test_the_service_finds_the_programs_of_the_shell_that_installed_it_and_tells_of_others(home, calls):
    action = "[[action]]\non = 'died'\ncommand = ['{}']\n"
    home.config.write_text("".join(map(action.format, ["next", "later", "$TOOLS/x"])))
    for program in ("bin/next", "venv/next", "venv/later"):
        (home.folder / program).parent.mkdir(exist_ok=True)
        (home.folder / program).touch(0o755)
    said = with_the_unit_started(home, calls, "service", "install", "--config", home.config)
    assert f'Environment="PATH={home.folder}/bin:' in (home.folder / UNIT).read_text()
    assert "does not find later" in said and "find next" not in said and "set TOOLS in" in said
    said = home.run("service", "status", PATH=f"{home.folder}/venv:{home.env['PATH']}").out
    assert f"the service runs {home.folder}/bin/next, and this shell runs {home.folder}/venv/next" in said
    assert "does not find later" in said


def test_a_variable_that_only_the_service_has_is_no_mistake(home):
    tables = ["[[destination]]\nurl_env = 'NOT_HERE'", "[[destination]]\nurl_file = '$NOT_HERE/url'"]
    tables += ["[[destination]]\nurl = 'json://127.0.0.1'", "[heartbeat]\nurl_env = 'NOT_HERE'"]
    home.config.write_text("\n".join(tables))
    assert [found.key for found in checked_for_a_service(load(str(home.config)))] == ["destination[2].url"]


def test_a_service_whose_monitor_did_not_come_up_is_not_said_to_have_started(home):
    said = how_it_started(systemd, home.state, time.time(), patience=0.2)
    assert "no monitor has started" in said and "journalctl" in said


def test_a_monitor_from_before_is_not_taken_for_the_services(home):
    home.watch()
    assert "Another monitor" in how_it_started(systemd, home.state, time.time() + 1, patience=0.2)


@linux_only("needs a pseudo-terminal, and systemd is Linux's")
def test_init_alone_sends_the_first_alert_and_starts_the_service(home, hook, calls):
    ours, theirs = os.openpty()
    os.write(ours, f"\n{hook.url}\n25:00-7\nyes\n7:30\n\n\n".encode())
    with_the_unit_started(home, calls, "init", stdin=theirs)
    os.close(ours)
    os.close(theirs)
    assert hook.about("test alert") and calls() == "show daemon-reload enable restart"
    [written] = home.folder.rglob("mlagents-monitor/config.toml")
    assert {'quiet = "23:00-07:00"', 'digest = "7:30"'} < set(written.read_text().splitlines())


@linux_only("systemd is Linux's")
def test_without_systemd_it_points_to_the_docs(home):
    assert "docs/reference/background.md" in home.run("service", "install", code=1, PATH="").err
