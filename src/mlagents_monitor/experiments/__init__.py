"""Experiments that start trainers of their own: `eval` plays saved models in the game, and ranks them."""
