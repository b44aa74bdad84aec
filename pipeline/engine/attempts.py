"""The scores of one timestep's requests. Each is computed once, and offered to a checkpoint as soon as it is known."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from .clock import Clock
from .evaluation import Evaluator, Request
from .lineage import Held
from .metrics import Scale
from .progress import Progress, Tried


class Attempts:
    """A resumed timestep starts with the scores in its checkpoint, so its search replays for free up to there."""

    def __init__(
        self,
        evaluator: Evaluator,
        metric: Scale,
        progress: Progress,
        t: int,
        clock: Clock,
        observe: Callable[[Progress], None],
    ) -> None:
        self.tried = dict(progress.tried)
        self.evaluator = evaluator
        self._metric = metric
        self._progress = progress
        self._clock = clock
        self._observe = observe
        self._previous_search_seconds = progress.trace[-1].search_seconds if t else 0.0
        clock.add("search", progress.searching)

    def run(self, requests: Iterable[Request]) -> Iterator[tuple[str, Held | None]]:
        """The key and the new state of each request that has no score yet, in any order."""
        untried = {request.key: request for request in requests if request.key not in self.tried}
        seconds = max(self._clock.spent["search"].seconds, self._previous_search_seconds)
        for key, score, cost, held in self.evaluator.run(untried.values(), seconds):
            self._clock.add("search", cost)
            worst = -math.inf if untried[key].kind == "begin_trial" else self._metric.worst
            self.tried[key] = Tried(worst if score is None else score, cost.cpu_seconds)
            self._observe(replace(self._progress, tried=dict(self.tried), searching=self._clock.spent["search"]))
            yield key, held
