"""From an event to a message at a destination."""
