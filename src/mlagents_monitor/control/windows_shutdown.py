"""Hears of a Windows shutdown or logoff, which is told only to programs that have a window. Ours is never shown."""

import sys

if sys.platform == "win32":
    import ctypes
    import os
    import threading
    import time
    from collections.abc import Callable
    from ctypes import wintypes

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
