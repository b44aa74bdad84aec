"""Counts, lists and amounts, as messages and the report write them."""

import re
import unicodedata
from collections.abc import Sequence

_SIGNS_ALONE = re.compile(r"[-+=@/\s]*")
_SIGNED_NUMBER = re.compile(r"[+-][$€£¥]?[.,]?\d[\d.,]*([eE][+-]?\d+)?%?")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(items: Sequence[object], most: int = 4) -> str:
    """As "a, b and c", or "a, b, c, d and 12 more"."""
    words = [str(item) for item in items[:most]]
    if len(items) > most:
        words.append(f"{len(items) - most:,} more")
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} and {words[-1]}"


def duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.1f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 10 else f"{seconds:.2g} s"


def size(number: float) -> str:
    return f"{number / 2**30:,.1f} GB" if number >= 2**30 else f"{number / 2**20:,.1f} MB"


def name_key(name: str) -> str:
    """Equal for spellings that differ only in letter case or in how accents are encoded, as macOS's file names do."""
    return unicodedata.normalize("NFKC", name).casefold()


def inert(value: object) -> object:
    """For a CSV file: text that a spreadsheet would run as a formula gets a ' before it. Neither + nor -1 would run."""
    if not isinstance(value, str):
        return value
    text = value.strip()
    if not text.startswith(("=", "+", "-", "@")) or _SIGNS_ALONE.fullmatch(text) or _SIGNED_NUMBER.fullmatch(text):
        return value
    return f"'{value}"


def in_words(value: object) -> str:
    """A design, or any part of one."""
    if isinstance(value, dict):
        return ", ".join(f"{gene} {in_words(chosen)}" for gene, chosen in value.items())
    if isinstance(value, list):
        return " ".join(f"({in_words(item)})" for item in value)
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def hours_text(hours: float) -> str:
    return f"{hours:,.0f}" if hours >= 100 else f"{hours:.3g}"
