"""The tests, intervals and summaries of a study."""
