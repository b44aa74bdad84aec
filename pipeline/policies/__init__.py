"""Policies, which tell from the evaluations of other datasets what a design is likely to gain."""
