"""Words and charts: what a message about an event says."""
