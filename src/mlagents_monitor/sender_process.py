"""The child process in which Apprise runs. URLs go to it on standard input, where no other user can read them."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

# It could not start, it took too long, or it ended with no answer.
CHILD_FAILED = (OSError, subprocess.TimeoutExpired, ValueError)


def start_child() -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-m", "mlagents_monitor.alerts.sender"],
        cwd=Path(__file__).parents[1],  # -m imports from here, which must not be the user's folder.
        # Apprise keeps recipients in sets. With a fixed seed it spells a URL the same way each time, and a
        # destination's name comes from that spelling.
        env={**os.environ, "PYTHONHASHSEED": "0"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def answer_of(child: "subprocess.Popen[bytes]", request: object, timeout: float) -> Any:
    try:
        answer, _ = child.communicate(json.dumps(request).encode(), timeout)
    finally:
        child.kill()
    return json.loads(answer.strip().rpartition(b"\n")[2])
