"""Running work on this machine, whether a user or a scheduler started it."""
