"""The costs that a submission packs by: measured where work has run, and estimated where it has not."""

from collections.abc import Sequence
from statistics import mean

from ...pipeline.common.formatting import count
from ...pipeline.common.terminal import MESSAGES
from ..work.base import Work
from .estimates import estimate_all
from .packing import Packer

_CALIBRATION_SECONDS = 1.0  # Packing needs relative costs only.
_PATIENCE_SECONDS = 60.0  # With a plug-in, which may hang.
# For work that could not be timed, where nothing else could either.
_GUESSED_SECONDS = 3600.0
_GUESSED_MEMORY = 2**29


def completed(packer: Packer, work: Sequence[Work]) -> Packer:
    """With a cost for all of this work. If its timing fails it gets a guess, and is submitted all the same."""
    unknown = [each for each in work if each.kind not in packer.seconds or each.group not in packer.memory]
    if not unknown:
        return packer
    MESSAGES.print(f"estimating the cost of {count(len(unknown), unknown[0].noun)}")
    found = estimate_all(unknown, _CALIBRATION_SECONDS, _PATIENCE_SECONDS)
    for problem in found.problems.values():
        MESSAGES.print(f"warning: {problem}. Its cost is guessed; `onmar check` may say more.", style="yellow")
    seconds = {kind: estimate.seconds.high for kind, estimate in found.by_kind.items()} | packer.seconds
    memory: dict[str, int] = {}
    for each in unknown:
        if each.kind in found.by_kind:
            memory[each.group] = max(memory.get(each.group, 0), found.by_kind[each.kind].memory)
    memory |= packer.memory
    kinds = {each.kind for each in unknown} - seconds.keys()
    groups = {each.group for each in unknown} - memory.keys()
    seconds |= dict.fromkeys(kinds, mean([_GUESSED_SECONDS, *seconds.values()]))
    memory |= dict.fromkeys(groups, _GUESSED_MEMORY)
    return Packer(packer.site, seconds, memory, packer.guessed | kinds | groups)
