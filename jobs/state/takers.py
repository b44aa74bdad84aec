"""Which task of an array has taken which family of cells.

A claim's tasks start at different times. So each takes the earliest run that none has begun, even from another's list,
and an array that stops leaves a smaller grid without holes. Only one task can create a family's file.
"""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from ...pipeline.common import atomic
from ..work.base import Exists
from .ledger import Claim, Ledger


@dataclass(frozen=True)
class Takers:
    ledger: Ledger
    claim: Claim

    @property
    def folder(self) -> Path:
        return self.ledger.home(self.claim.number) / "taken"

    def of(self, family: str, exists: Exists = lambda _: True) -> int | None:
        path = self._path(family)
        try:
            return int(path.read_text()) if exists(str(path)) else None
        except (OSError, ValueError):
            return None

    def take(self, family: str, task: int) -> bool:
        """Whether the family is now this task's. On a full disk its cells are left to fail with that cause."""
        try:
            atomic.write_text(self._path(family), str(task), exclusive=True)
        except FileExistsError:
            return self.of(family) == task
        except OSError:
            return True
        return True

    def _path(self, family: str) -> Path:
        return self.folder / hashlib.sha256(family.encode()).hexdigest()[:20]
