"""Why a behavior is not learning: its clues, what else its files show, and what to try."""
