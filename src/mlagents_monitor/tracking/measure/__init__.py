"""A behavior's curve, level and verdict, and the ranking of its checkpoints."""
