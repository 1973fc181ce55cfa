"""Who hears what and when: the stages, the courier and the sender."""
