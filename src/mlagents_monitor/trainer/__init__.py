"""Starts, signals and restarts trainers. `launch.py` has one start of a command, and `session.py` is all of `run`."""
