"""Hands out ports before trainers start, since two that start at the same moment can both bind the same one."""

import random
import socket
from collections import deque
from contextlib import ExitStack, suppress

from ..errors import MonitorError

PORTS = range(20_000, 32_000)  # Above the trainer's usual ones, and below those that the system hands out.

_given: deque[int] = deque(maxlen=len(PORTS) // 4)  # The latest, which their trainers may not have bound yet.


def free_ports(count: int) -> int:
    """Give the first of a row of ports that nobody has. It is a random row, so that other processes pick others."""
    for first in random.sample(PORTS, 200):
        row = range(first, first + count)
        if set(_given.copy()).isdisjoint(row):
            with suppress(OSError), ExitStack() as held:
                for port in row:
                    held.enter_context(socket.socket()).bind(("", port))
                _given.extend(row)
                return first
    raise MonitorError(f"there are no {count} free ports in a row from {PORTS.start} to {PORTS.stop}")
