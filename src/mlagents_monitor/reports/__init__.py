"""Runs as people look at them, all from one summary of a run."""
