"""The two failures that are not bugs."""

import difflib
from collections.abc import Iterable


class InputError(Exception):
    """Something the user can put right. The command line prints the message and exits with status 2."""


class Diverged(Exception):
    """A design broke down numerically. It scores worst, and the cell goes on."""


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """A message for a name that is not among `known`, with the nearest one where there is one."""
    options = sorted(known)
    nearest = difflib.get_close_matches(name.lower(), options, n=1)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(options)}"
    return f"unknown {kind} {name!r}; {hint}"
