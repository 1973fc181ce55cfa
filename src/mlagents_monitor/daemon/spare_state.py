"""The state folder that `run` uses while another monitor, or another `run`, holds the usual one."""

import shutil
import time
from contextlib import closing, suppress
from pathlib import Path

from ..config.state_dirs import state_root
from ..errors import MonitorError
from ..store import Database, Outbox, has_database
from ..store.handover import hand_over, mirror_mutes

KEEP_FOR = 30 * 86400.0


class SpareState:
    def __init__(self, usual: Path) -> None:
        self._folder = usual
        self._usual: Database | None = None

    def follow_mutes(self, spare: Database) -> None:
        with suppress(MonitorError, OSError):
            if usual := self._opened():
                mirror_mutes(usual, spare)

    def earlier_alerts(self) -> Outbox | None:
        with suppress(MonitorError, OSError):
            if usual := self._opened():
                return Outbox(usual)
        return None

    def dissolve(self, folder: Path, *, watched: bool) -> bool:
        """Move what it holds to the usual folder. Says whether that could be done."""
        with suppress(MonitorError, OSError):
            if usual := self._opened():
                with closing(usual), closing(Database(folder)) as spare:
                    hand_over(spare, usual, watched=watched)
                shutil.rmtree(folder, ignore_errors=True)
                return True
        return False

    def _opened(self) -> Database | None:
        """One of an older monitor has no place for mutes and holds."""
        if self._usual is None and has_database(self._folder):
            self._usual = Database(self._folder)
        return self._usual if self._usual and self._usual.version > 2 else None


def remove_old() -> None:
    """Those that could not be dissolved, or whose `run` was killed."""
    for old in state_root().glob("run-*"):
        with suppress(OSError):
            if max(file.stat().st_mtime for file in (old, *old.iterdir())) < time.time() - KEEP_FOR:
                shutil.rmtree(old)
