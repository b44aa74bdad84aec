"""The two failures that are not bugs."""

import difflib
from collections.abc import Iterable

_CLOSE = 0.75  # One wrong letter in four. At difflib's default, "split" is close to "limit".
_MOST_OPTIONS = 40


class InputError(Exception):
    """Something the user can put right. The command line prints the message and exits with status 2."""


class Diverged(Exception):
    """A design broke down numerically. It scores worst, and the cell goes on."""


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """A message for a name that is not among `known`. It suggests one of them only if that is close."""
    options = sorted(known)
    by_lower_case = {option.lower(): option for option in options}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=_CLOSE)
    if not nearest:  # It may be short for one, as fashion is for fashion-mnist.
        nearest = [option for option in by_lower_case if option.startswith((f"{name.lower()}-", f"{name.lower()}_"))]
    if len(nearest) == 1:
        return f"unknown {kind} {name!r}; did you mean {by_lower_case[nearest[0]]!r}?"
    if len(options) > _MOST_OPTIONS:
        options[_MOST_OPTIONS:] = [f"and {len(options) - _MOST_OPTIONS:,} more"]
    return f"unknown {kind} {name!r}; choose from {', '.join(options)}"
