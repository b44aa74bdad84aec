"""Asking work for its estimate. That runs the user's code, which may hang, crash or exit, so it is done in children."""

import time
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from multiprocessing.context import ForkServerContext

from ...pipeline.common.resources import available_cores
from ...pipeline.common.terminal import progress_bar
from ..execution.children import NoAnswer, call_in_a_child
from ..execution.processes import worker_context
from ..work.base import Estimate, Work

_MOST_AT_ONCE = 4  # A login node is shared.


@dataclass
class Estimates:
    by_kind: dict[str, Estimate] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)  # Why some of a group's kinds have none.


def estimate_all(work: Iterable[Work], seconds: float, patience: float) -> Estimates:
    """Times each group for about `seconds`, and gives up on a plug-in that takes `patience` seconds for an answer."""
    groups: dict[str, dict[str, Work]] = defaultdict(dict)
    for each in work:
        groups[each.group].setdefault(each.kind, each)
    examples = [each for kinds in groups.values() for each in kinds.values()]
    context = worker_context(module for each in examples for module in each.modules())
    overhead = _seconds_of_a_process(context)
    found = Estimates()
    threads = ThreadPoolExecutor(min(available_cores(), _MOST_AT_ONCE))
    try:
        asking = {
            group: threads.submit(_ask_a_child, context, list(kinds.values()), seconds, patience)
            for group, kinds in groups.items()
        }
        with progress_bar("timing", len(asking)) as advance:
            for group, answer in asking.items():
                estimates, problem = answer.result()
                for kind, estimate in estimates.items():
                    found.by_kind[kind] = replace(estimate, seconds=estimate.seconds.plus(overhead))
                if problem:
                    found.problems[group] = problem
                advance(1)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
    return found


def _ask_a_child(
    context: ForkServerContext, work: list[Work], seconds: float, patience: float
) -> tuple[dict[str, Estimate], str | None]:
    estimates: dict[str, Estimate] = {}
    calls = [partial(each.estimate, seconds) for each in work]
    limit = patience if any(each.uses_a_plugin() for each in work) else None
    try:
        for estimate in call_in_a_child(context, calls, limit):
            estimates[work[len(estimates)].kind] = estimate
    except NoAnswer as outcome:
        return estimates, f"the timing run of {work[len(estimates)].kind} {outcome}"
    return estimates, None


def _seconds_of_a_process(context: ForkServerContext) -> float:
    """What starting and ending a worker adds to each piece of work. The first try waits for the server's imports."""
    tries = []
    for _ in range(3):
        started = time.monotonic()
        process = context.Process(target=int)
        process.start()
        process.join()
        tries.append(time.monotonic() - started)
    return min(tries)
