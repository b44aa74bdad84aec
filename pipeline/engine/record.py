"""The record of a cell's evaluations. Rules read it, checkpoints keep it, and the folder stores it as a table."""

import hashlib
import json
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, overload

from .space import Design

PAGE_ROWS = 4096


class Evaluation(NamedTuple):
    """Scores are signed. The worst possible one stands for none: before any step, after diverging or a lost race."""

    phase: int
    timestep: int
    number: int  # Its place in the cell, from 0.
    design: Design
    effective: str  # The genes that the step read, as JSON.
    parent_design: Design  # The last design of the lineage that it started from. It is empty before any step.
    parent_facts: Mapping[str, float]  # What the application says of that lineage's state.
    parent_score: float
    steps: int  # Of that lineage.
    score: float
    diverged: bool
    cpu_seconds: float | None  # It differs between two runs of a cell, so no rule may decide by it.
    early_loss: float | None = None  # Of a raced trial, after its beginning.


@dataclass(frozen=True)
class Page:
    """Evaluations in a row, compressed: a cell of the paper's grid has 280,000, and most rules never read them."""

    packed: bytes

    @classmethod
    def of(cls, rows: Sequence[Evaluation]) -> "Page":
        return cls(zlib.compress(json.dumps(rows).encode(), 1))

    def unpacked(self) -> tuple[Evaluation, ...]:
        return tuple(Evaluation(*row) for row in json.loads(zlib.decompress(self.packed)))

    @cached_property
    def rows(self) -> tuple[Evaluation, ...]:
        """Unpacked once, for a rule that reads them at every timestep."""
        return self.unpacked()

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.packed).hexdigest()[:20]


@dataclass(frozen=True)
class Record(Sequence[Evaluation]):
    """It never changes. A longer record shares its pages with the shorter one, so none is packed or saved twice."""

    pages: tuple[Page, ...] = ()
    latest: tuple[Evaluation, ...] = ()  # Too few for a page.

    def plus(self, rows: Iterable[Evaluation]) -> "Record":
        pages, latest = self.pages, (*self.latest, *rows)
        while len(latest) >= PAGE_ROWS:
            pages += (Page.of(latest[:PAGE_ROWS]),)
            latest = latest[PAGE_ROWS:]
        return Record(pages, latest)

    def by_page(self) -> Iterator[Sequence[Evaluation]]:
        """For reading it once, with only one page in memory."""
        yield from (page.unpacked() for page in self.pages)
        yield self.latest

    def __len__(self) -> int:
        return len(self.pages) * PAGE_ROWS + len(self.latest)

    def __iter__(self) -> Iterator[Evaluation]:
        for page in self.pages:
            yield from page.rows
        yield from self.latest

    @overload
    def __getitem__(self, index: int) -> Evaluation: ...

    @overload
    def __getitem__(self, index: slice) -> list[Evaluation]: ...

    def __getitem__(self, index: Any) -> Any:
        places = range(len(self))[index]
        if isinstance(places, range):
            return [self[place] for place in places]
        page, row = divmod(places, PAGE_ROWS)
        return self.pages[page].rows[row] if page < len(self.pages) else self.latest[row]
