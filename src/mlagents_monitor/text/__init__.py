"""Every sentence that a person reads, once: numbers, events, verdicts, clues, tables and the console."""
