"""Reads what the trainer writes, as facts."""
