"""Sends Ctrl+C on Windows, as a helper process. Only that lets a trainer save, and it goes to a whole console.

Its arguments are a pid, and who may be reached. It exits with 1, and prints why, if it sent nothing.
"""

import ctypes
import os
import sys
from contextlib import suppress
from pathlib import PureWindowsPath

import psutil

MOST_PROCESSES = 4096
SHELLS = ("cmd", "powershell", "pwsh", "bash", "sh")


def strangers(trainer: psutil.Process, on_console: list[int]) -> list[str]:
    """The programs that a Ctrl+C for the trainer has no business with."""
    family = {trainer.pid, *(child.pid for child in trainer.children(recursive=True))}
    parents, found = {parent.pid for parent in trainer.parents()}, []
    for pid in set(on_console) - family:
        try:
            process = psutil.Process(pid)
            if not (pid in parents and _only_started(process, trainer)):
                found.append(f"{_program(process).name} (pid {pid})")
        except psutil.NoSuchProcess:
            continue
        except (psutil.Error, OSError):
            found.append(f"pid {pid}")
    return sorted(found)


def _program(process: psutil.Process) -> PureWindowsPath:
    return PureWindowsPath(*process.cmdline()[:1])


def _only_started(parent: psutil.Process, trainer: psutil.Process) -> bool:
    """A shell, or a launcher such as mlagents-learn.exe, which passes its arguments on.

    A Python script is neither: on Ctrl+C, `subprocess.run` kills its child before the model is saved.
    """
    if _program(parent).stem.lower() in (*SHELLS, "mlagents-learn"):
        return True
    arguments = parent.cmdline()[1:]
    return bool(arguments) and trainer.cmdline()[-len(arguments) :] == arguments


if sys.platform == "win32":

    def _send(pid: int, reach: str) -> str | None:
        """Why it was not sent, or None."""
        kernel = ctypes.WinDLL("kernel32")
        kernel.FreeConsole()
        if not kernel.AttachConsole(pid):
            return f"its trainer (pid {pid}) has no console that this session can join, so Ctrl+C cannot reach it"
        kernel.SetConsoleCtrlHandler(None, 1)  # This helper is on the console too, and must outlive the event.
        pids = (ctypes.c_uint32 * MOST_PROCESSES)()
        if not 0 < (count := kernel.GetConsoleProcessList(pids, MOST_PROCESSES)) <= MOST_PROCESSES:
            return "Windows does not say which programs share its trainer's console"
        others = [other for other in pids[:count] if other != os.getpid()]
        if reach == "trainer" and (names := strangers(psutil.Process(pid), others)):
            return (
                f"Ctrl+C would also reach {', '.join(names[:5])}, on the same console. "
                "Start the trainer in a window of its own, or with `mlagents-monitor run`"
            )
        return None if kernel.GenerateConsoleCtrlEvent(0, 0) else "Windows refused to send Ctrl+C"

    if __name__ == "__main__":
        problem: str | None = "its trainer has gone, or may not be looked at"
        with suppress(psutil.Error):
            problem = _send(int(sys.argv[1]), sys.argv[2])
        sys.stdout.buffer.write((problem or "").encode("utf-8", "replace"))
        sys.exit(1 if problem else 0)
