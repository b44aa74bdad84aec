"""The command line."""

from .experiments import app, main

__all__ = ["app", "main"]
