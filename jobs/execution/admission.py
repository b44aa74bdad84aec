"""Whether a task may begin a cell. A family that it has begun goes on, so that no shared work is wasted."""

import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import Literal

from ...pipeline.common.errors import InputError
from ...pipeline.storage.manifest import read_manifest
from ..schedulers import SCHEDULERS
from ..schedulers.sites import Site
from ..state.ledger import Claim, Ledger
from ..state.spending import cap_reached
from ..state.takers import Takers
from ..work.base import Exists, Work


class Admission:
    def __init__(self, ledger: Ledger, claim: Claim, index: int, work: Iterable[Work], started: float) -> None:
        # Why it begins no more families: the cap is spent, or it leaves them to a task that has yet to start.
        self.closed: Literal["cap", "handed over"] | None = None
        self._ledger = ledger
        self._claim = claim
        self._index = index
        self._started = started
        self._takers = Takers(ledger, claim)
        self._taken: dict[str, int] = {}
        self._seconds: dict[str, float] = defaultdict(float)
        for each in work:
            self._seconds[each.family] += claim.seconds.get(each.kind, 0)
        self._cap: float | None = None
        self._manifest_written = 0

    def is_shut_out(self, work: Work, exists: Exists = lambda _: True) -> bool:
        taker = self._taker(work, exists)
        return work.round is not None and taker != self._index and (taker is not None or bool(self.closed))

    def admits(self, work: Work) -> bool:
        if self.is_shut_out(work):
            return False
        if work.round is None or work.family in self._taken:
            return True
        if cap_reached(self._ledger, self._current_cap()):
            self.closed = "cap"
        elif self._is_better_left(work.family):
            self.closed = "handed over"
        elif self._claim.site is None or self._takers.take(work.family, self._index):
            self._taken[work.family] = self._index
        return work.family in self._taken

    def _taker(self, work: Work, exists: Exists) -> int | None:
        if work.round is not None and self._claim.site is not None and work.family not in self._taken:
            taker = self._takers.of(work.family, exists)
            if taker is not None:
                self._taken[work.family] = taker
        return self._taken.get(work.family)

    def _current_cap(self) -> float | None:
        """The user may change it while the task runs."""
        with suppress(InputError, OSError):
            written = self._ledger.folder.manifest.stat().st_mtime_ns
            if written != self._manifest_written:
                self._cap = read_manifest(self._ledger.folder).experiment.core_hours
                self._manifest_written = written
        return self._cap

    def _is_better_left(self, family: str) -> bool:
        """If it would be cut off by this task's time limit, and fit into that of one that is still in the queue."""
        if self._claim.site is None or self._index not in self._taken.values():
            return False
        site = Site.model_validate(self._claim.site)
        if SCHEDULERS[site.scheduler].can_requeue:
            return False
        limit = 60 * site.minutes - site.warning_seconds
        if not limit - (time.time() - self._started) < self._seconds[family] < limit:
            return False
        return not all(self._ledger.has_started(self._claim, task) for task in range(len(self._claim.tasks)))
