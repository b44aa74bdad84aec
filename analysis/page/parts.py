"""What a section of the report is made of."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from ..figures.canvas import Canvas
from .tables import Table


@dataclass(frozen=True)
class Picture:
    name: str  # Of its files.
    title: str
    draw: Callable[[Canvas], None]
    is_main: bool = False  # Whether it is also drawn at the width of a column.


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    lead: str
    pictures: list[Picture] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)


def file_name(*parts: str) -> str:
    """Safe on any file system, and different for different names."""
    plain = [re.sub(r"[^a-z0-9-]+", "-", part.lower()).strip("-")[:40] for part in parts]
    digest = [] if plain == list(parts) else [hashlib.sha256(repr(parts).encode()).hexdigest()[:6]]
    return "_".join(filter(None, plain + digest))


def picture(
    kind: str, scope: tuple[str, ...], what: str, draw: Callable[[Canvas], None], *, is_main: bool = False
) -> Picture:
    return Picture(file_name(kind, *scope), f"{' on '.join(scope)}: {what}", draw, is_main)
