"""Watches Unity ML-Agents training and tells its owner what happens."""

__version__ = "0.4.0"
