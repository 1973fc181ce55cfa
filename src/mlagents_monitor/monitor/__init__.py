"""The daemon: its loop and threads, which runs there are, following each, kept models and actions."""
