"""What would settle a comparison that the runs leave open."""

import math
from collections.abc import Iterator

import pandas as pd

from ...pipeline.common.formatting import count, some
from ...pipeline.experiment.cell import Cell
from ..loading.study import CELL, Study
from ..statistics import power
from ..statistics.contrasts import Basis
from ..statistics.inference import ALPHA, fewest_pairs
from ..statistics.looking import stops_of_study
from ..statistics.standings import Outcome, Standing


def what_would_settle_it(study: Study, rows: pd.DataFrame, found: Standing) -> Iterator[str]:
    if not found.rivals(Outcome.UNDECIDED):
        return
    noun = found.basis.value
    have, needed = power.size_of(found), power.needed(found)
    strata = len(found.scores.datasets) if found.basis is Basis.RUNS else 1
    yield from _too_few_for_any_lead(found, strata)
    if math.isinf(needed):
        yield f"If the differences are as they now seem, even {power.MOST:,} {noun}s may not settle it."
        return
    if math.isnan(needed):
        wanted = max(_fewest(1, strata), have + 1)
    else:
        wanted = int(needed)
        if found.basis is Basis.DATASETS or _has_equal_runs(found):
            more = count(wanted - have, f"more {noun}")
        else:
            more = f"{wanted} runs of every approach{' on each dataset' if strata > 1 else ''}"
        yield (
            f"If the differences are as they now seem, about {more} would settle it with a chance of {power.POWER:.0%}."
        )
    yield _how_to_add(study, rows, found.basis, wanted)


def _has_equal_runs(found: Standing) -> bool:
    return found.scores.is_complete and len({len(dataset.values) for dataset in found.scores.datasets}) == 1


def _fewest(comparisons: int, strata: int) -> int:
    return math.ceil(fewest_pairs(comparisons) / strata)


def _too_few_for_any_lead(found: Standing, strata: int) -> Iterator[str]:
    noun = found.basis.value
    hopeless = [each.contrast.versus for each in found.judgements if each.contrast.least_p >= ALPHA]
    if found.basis is Basis.RUNS and not _has_equal_runs(found):
        if hopeless:
            yield f"With so few runs, no lead over {some(hopeless)} can pass the test."
        return
    have = power.size_of(found)
    if hopeless:
        yield f"With {count(have, noun)}, no lead can pass the test. That takes at least {_fewest(1, strata)}."
    if found.pairs > 1 and have < _fewest(found.pairs, strata):
        yield (
            f"With fewer than {_fewest(found.pairs, strata)} {noun}s, correcting for {found.pairs} pairs hides even "
            "the largest leads, unless one approach beats all the others."
        )


def _how_to_add(study: Study, rows: pd.DataFrame, basis: Basis, wanted: int) -> str:
    if study.stated_rule and basis is not Basis.DATASETS:
        return _under_stopping(study, rows)
    if not study.manifest:
        return f"To add {basis.value}s, add their rows to the table, and make the report again."
    if study.parts:
        return f"To add {basis.value}s, add them to each folder's experiment, and make this report again."
    if basis is Basis.DATASETS:
        return "To add datasets, list them in the experiment file, and run or submit it again."
    cells = rows.drop_duplicates(["dataset", "approach"])[CELL].to_numpy()
    if study.manifest.experiment.stop_when_decided:
        return _under_stopping(study, rows)
    if wanted <= min(study.manifest.experiment.runs_of(Cell(*cell)) for cell in cells):
        return "The experiment already plans enough runs, so let its missing cells finish first."
    return (
        f"To add runs, set runs = {wanted} for this application, and run or submit the experiment again. Testing again "
        "makes a false winner likelier. An experiment that starts with stop_when_decided = true allows for that."
    )


def _under_stopping(study: Study, rows: pd.DataFrame) -> str:
    stops = stops_of_study(study)
    application = rows.application.iloc[0]
    if any(cell.application == application and not stops.is_stopped(cell) for cell in study.missing):
        return "The experiment has not ended, so let it finish first."
    return (
        "The experiment has ended by its stopping rule, which looks only at the comparisons with the reference. To "
        "settle this, plan a new one with another seed, more runs, and the leader as its reference."
    )
