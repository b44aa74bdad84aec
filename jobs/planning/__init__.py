"""Estimating what work will cost, packing it into tasks and submitting those."""
