"""A tiny process that takes over a trainer's output if `run` is killed, since a broken pipe could end the training.

Its standard input is that output. Its standard error is the reading end of a pipe that closes when `run` is gone.
"""

import os
from contextlib import suppress

if __name__ == "__main__":
    with suppress(OSError):
        os.read(2, 1)
    with suppress(OSError):
        while data := os.read(0, 1 << 16):
            with suppress(OSError):
                while data:
                    data = data[os.write(1, data) :]
