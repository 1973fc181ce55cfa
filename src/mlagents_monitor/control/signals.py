"""The signals that `run` gets. A handler only notes one: it may have interrupted the holder of any lock."""

import signal
import sys
import time
from collections import deque

if sys.platform == "win32":
    import ctypes

    from .windows_shutdown import on_shutdown

    FORCE_KEY = "Ctrl+Break"
    MEANINGS = {"SIGINT": "ctrl_c", "SIGTERM": "SIGTERM", "SIGBREAK": "force"}
else:
    FORCE_KEY = "Ctrl+\\"
    MEANINGS = {"SIGINT": "ctrl_c", "SIGTERM": "SIGTERM", "SIGHUP": "SIGHUP", "SIGQUIT": "force", "SIGTSTP": "pause"}

WINDOW_CLOSED = 2  # CTRL_CLOSE_EVENT. Those for a logoff and a shutdown are higher, and reach only services.
WINDOW_CLOSES_IN = 4.0


class Signals:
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
