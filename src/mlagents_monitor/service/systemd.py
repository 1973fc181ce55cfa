"""The systemd units. The files in systemd/ are these, and `service install` writes the first."""

import getpass
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from . import NAME
from .supervisor import call

TITLE = "systemd"
PROGRAM = "systemctl"
ENCODING = "utf-8"

_UNIT = """\
{header}
[Unit]
Description=Alerts for ML-Agents training{after}
# Never give up restarting.
StartLimitIntervalSec=0

[Service]
{service}
ExecReload=/bin/sh -c "kill -HUP ${{MAINPID}}"
Restart=on-failure
RestartSec=10
# Exit 2 is a fault in the config, which a restart does not mend.
RestartPreventExitStatus=2
# Only the monitor gets SIGTERM, so that it can finish a send. A training that an action began goes on.
KillMode=process
TimeoutStopSec=10
UMask=0077
# Not PrivateTmp, ProtectHome=yes or ProtectProc: they would hide the runs or the trainer.
NoNewPrivileges=yes
LockPersonality=yes
RestrictRealtime=yes
RestrictSUIDSGID=yes
SystemCallArchitectures=native

[Install]
WantedBy={wanted_by}
"""


def file() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", f"systemd/user/{NAME}.service")


def definition(arguments: Sequence[str], search_path: str) -> str:
    return user_unit([sys.executable, *arguments], search_path)


def arguments_in(definition: str) -> list[str]:
    line = "".join(re.findall(r"^ExecStart=(.*)", definition, re.MULTILINE))
    words = re.findall(r'"((?:\\.|[^"\\])*)"', line)[1:]
    return [re.sub(r'\\(["\\])|%(%)|\$(\$)', r"\1\2\3", word) for word in words]


def search_path_in(definition: str) -> str | None:
    found = re.search(r'^Environment="PATH=(.*)"$', definition, re.MULTILINE)
    return re.sub(r'\\(["\\])|%(%)', r"\1\2", found[1]) if found else None


def install() -> None:
    _systemctl("daemon-reload")
    _systemctl("enable", NAME)
    restart()


def restart() -> None:
    _systemctl("restart", NAME)


def remove() -> None:
    _systemctl("disable", "--now", NAME)
    file().unlink()  # It must be gone before systemd looks again.
    _systemctl("daemon-reload")


def state() -> str:
    shown = _systemctl("show", NAME, "--property=ActiveState,SubState")
    return ", ".join(dict.fromkeys(line.partition("=")[2] for line in sorted(shown.splitlines())))


def diagnostics() -> str:
    return f"journalctl --user -u {NAME}"


def advice(variables: Sequence[str]) -> list[str]:
    user, lines = getpass.getuser(), []
    if variables:
        lines += [f"The service does not see your shell: set {', '.join(variables)} in ~/.config/{NAME}/env."]
    if not Path("/var/lib/systemd/linger", user).exists():
        lines += [f"It stops when you log out, unless you turn lingering on: loginctl enable-linger {user}"]
    return lines


def user_unit(command: Sequence[str] | None = None, search_path: str | None = None) -> str:
    start = _command_line(command) if command else f"%h/.local/bin/{NAME} watch"
    if search_path:
        start += f"\n# Where the programs of actions are looked for.\nEnvironment={_quoted(f'PATH={search_path}')}"
    return _UNIT.format(
        header=f"# A user unit. `{NAME} service install` writes it with your paths; see docs/reference/background.md.",
        after="",
        service=f"ExecStart={start}\n# Variables for url_env.\nEnvironmentFile=-%E/{NAME}/env",
        wanted_by="default.target",
    )


def system_unit() -> str:
    return _UNIT.format(
        header=f"# A system unit, run as the user who trains: {NAME}@USER. See docs/reference/background.md.",
        after="\nWants=network-online.target\nAfter=network-online.target remote-fs.target",
        service=f"""\
User=%i
ExecStart=/opt/{NAME}/bin/{NAME} watch --config /etc/{NAME}/%i.toml --state-dir %S/{NAME}/%i
# Variables for url_env.
EnvironmentFile=-/etc/{NAME}/%i.env
StateDirectory={NAME}/%i
# Charts are drawn into a temporary file, and /tmp is read-only here.
RuntimeDirectory={NAME}/%i
Environment=TMPDIR=%t/{NAME}/%i
ProtectSystem=strict
ProtectHome=read-only
ProtectKernelTunables=yes
ProtectKernelModules=yes
ProtectControlGroups=yes
CapabilityBoundingSet=""",
        wanted_by="multi-user.target",
    )


def _command_line(command: Sequence[str]) -> str:
    # systemd expands $ in the arguments, but not in the program's path.
    words = [command[0], *(argument.replace("$", "$$") for argument in command[1:])]
    return " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "%": "%%"})
    return f'"{word.translate(escapes)}"'


def _systemctl(*arguments: str) -> str:
    return call(PROGRAM, "--user", *arguments)
