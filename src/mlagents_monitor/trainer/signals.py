"""Catches the signals that this process gets, and a shutdown of Windows, as requests to its launches.

A handler only notes one: it may have interrupted the holder of any lock.
"""

import os
import signal
import sys
import time
from collections import deque

if sys.platform == "win32":
    import ctypes
    import threading
    from collections.abc import Callable
    from ctypes import wintypes

    FORCE_KEY = "Ctrl+Break"
    MEANINGS = {"SIGINT": "ctrl_c", "SIGTERM": "SIGTERM", "SIGBREAK": "force"}
else:
    FORCE_KEY = "Ctrl+\\"
    MEANINGS = {"SIGINT": "ctrl_c", "SIGTERM": "SIGTERM", "SIGHUP": "SIGHUP", "SIGQUIT": "force", "SIGTSTP": "pause"}

WINDOW_CLOSED = 2  # CTRL_CLOSE_EVENT. Those for a logoff and a shutdown are higher, and reach only services.
WINDOW_CLOSES_IN = 4.0


class Signals:
    """Takes over the process's handlers. Give `received` to a launch as its `requests`."""

    def __init__(self) -> None:
        self.received: deque[str] = deque(maxlen=100)
        for name, meaning in MEANINGS.items():
            number = getattr(signal, name)
            # `nohup` must keep its effect. But SIGINT is caught even if it was ignored, or the trainer would ignore it.
            if name == "SIGINT" or signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, lambda *_, meaning=meaning: self.received.append(meaning))
        if sys.platform == "win32":
            self._handler = ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_uint32)(self._on_console_event)
            ctypes.windll.kernel32.SetConsoleCtrlHandler(None, 0)  # Ignoring Ctrl+C is inherited here too.
            ctypes.windll.kernel32.SetConsoleCtrlHandler(self._handler, 1)
            on_shutdown(lambda: self.received.append("shutdown"))

    def _on_console_event(self, event: int) -> bool:
        """Windows ends this process when the handler returns, so it lingers while the trainer is asked to save."""
        if event >= WINDOW_CLOSED:
            self.received.append("SIGHUP")
            time.sleep(WINDOW_CLOSES_IN)
        return event >= WINDOW_CLOSED


def suspend_with(group: int) -> None:
    """Ctrl+Z: halts this process and that process group, until the shell's `fg` or `bg`."""
    if sys.platform != "win32":
        os.killpg(group, signal.SIGSTOP)
        os.kill(os.getpid(), signal.SIGSTOP)
        os.killpg(group, signal.SIGCONT)


# Windows tells of a shutdown or logoff only to programs that have a window. Ours is never shown.
if sys.platform == "win32":
    WM_QUERYENDSESSION, WM_ENDSESSION = 0x11, 0x16
    FIRST_TO_HEAR = 0x3FF  # The highest level for a program. The trainer has the usual one, and is ended after us.
    LONGEST_HOLD = 120.0
    REASON = "The trainer is saving its model."
    MESSAGE = (wintypes.HWND, wintypes.UINT, wintypes.WPARAM, wintypes.LPARAM)
    Procedure = ctypes.WINFUNCTYPE(wintypes.LPARAM, *MESSAGE)

    class WindowClass(ctypes.Structure):
        """WNDCLASSW."""

        _fields_ = (
            ("style", wintypes.UINT),
            ("procedure", Procedure),
            ("extra_bytes", ctypes.c_int * 2),
            ("instance_icon_cursor_background_menu", wintypes.HANDLE * 5),
            ("name", wintypes.LPCWSTR),
        )

    def on_shutdown(tell: Callable[[], None]) -> None:
        """Call `tell`, on a thread, when the session is about to end. Windows then waits for this process to exit."""
        threading.Thread(target=_serve, args=(tell,), daemon=True).start()

    def _serve(tell: Callable[[], None]) -> None:
        user = ctypes.WinDLL("user32")
        user.DefWindowProcW.argtypes, user.DefWindowProcW.restype = MESSAGE, wintypes.LPARAM
        user.CreateWindowExW.restype = wintypes.HWND

        def answer(window: int, message: int, is_ending: int, detail: int) -> int:
            # The question is acted on: after the answer, Windows may start no helper to send the Ctrl+C.
            if message == WM_QUERYENDSESSION or (message == WM_ENDSESSION and is_ending):
                user.ShutdownBlockReasonCreate(wintypes.HWND(window), REASON)  # With none, we would get only 5 s.
                tell()
                if message == WM_ENDSESSION:
                    time.sleep(LONGEST_HOLD)
                return 1
            return int(user.DefWindowProcW(window, message, is_ending, detail))

        ctypes.WinDLL("kernel32").SetProcessShutdownParameters(FIRST_TO_HEAR, 0)
        kind = WindowClass(procedure=Procedure(answer), name=f"mlagents-monitor {os.getpid()}")
        user.RegisterClassW(ctypes.byref(kind))
        # It must be a top-level window. One that is only for messages is not asked.
        user.CreateWindowExW(0, kind.name, kind.name, 0, 0, 0, 0, 0, None, None, None, None)
        message = wintypes.MSG()
        while user.GetMessageW(ctypes.byref(message), None, 0, 0) > 0:
            user.DispatchMessageW(ctypes.byref(message))
