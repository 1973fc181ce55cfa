"""(state, fact or time) -> (state, events). No files, clock, threads or logging."""
