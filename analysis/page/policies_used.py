"""The sentences of Methods that say what the policy of `learned` had learned from."""

from collections import defaultdict
from collections.abc import Iterator

from ...pipeline.common.formatting import count
from ...pipeline.experiment.cell import Cell
from ...pipeline.policies.choosing import Chosen
from ...pipeline.storage.manifest import Manifest
from ..loading.study import PAIR, Study
from .what_ran import listed


def policies_used(study: Study, manifest: Manifest) -> Iterator[str]:
    pairs = defaultdict(list)
    for application, dataset, name in study.results[[*PAIR, "approach"]].drop_duplicates().to_numpy():
        cell = Cell(application, dataset, name, 0)
        prepared = manifest.prepared.get(manifest.setup_name(cell))
        if prepared and prepared.policy and manifest.approach_of(cell).uses_a_policy:
            pairs[name, prepared.policy].append(cell.pair)
    taught: dict[tuple[str, ...], None] = {}
    for (name, chosen), where in pairs.items():
        sources = tuple(sorted({*chosen.learned_from, *chosen.left_out}))
        if chosen.model and sources not in taught:
            taught[sources] = None
            datasets = count(len(sources), "dataset")
            yield f"The policy for {chosen.space} came from evaluations on {datasets}: {listed(sources)}."
        yield f"On {listed(where)}, {name} {_its_policy(chosen)}."


def _its_policy(chosen: Chosen) -> str:
    if chosen.only_guesses:
        return "used only each run's own evaluations, since its policy had done little better than guessing"
    if not chosen.model:
        reason = f", since the policy had learned from the related {listed(chosen.left_out)}" * bool(chosen.left_out)
        return f"had no policy and used only each run's own evaluations{reason}"
    used = f"used the policy with the fingerprint {chosen.fingerprint}"
    if chosen.left_out:
        return f"{used}, which was learned without the related {listed(chosen.left_out)}"
    return f"{used}, which was learned from {count(len(chosen.learned_from), 'dataset')}, none of them related"
