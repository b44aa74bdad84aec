"""Composing an image clustering algorithm, one iteration at a time (section 4 of the paper)."""
