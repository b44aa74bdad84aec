"""Atomic writes, errors, the terminal and formatting. Nothing here imports another part of onmar."""
