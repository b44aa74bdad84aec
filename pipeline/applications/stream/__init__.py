"""Learning from rows that arrive over time, where each row is predicted before its label is known."""
