"""A paragraph for a paper's methods section: what was run, and how it was tested."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

import pandas as pd

from ...pipeline.common import provenance
from ...pipeline.common.formatting import count, some
from ..loading.study import PAIR, Study
from ..statistics.contrasts import Basis, scores_of
from ..statistics.inference import ALPHA
from ..statistics.scales import Scale
from ..statistics.standings import Standing
from .answers import Answer
from .policies_used import policies_used
from .stopping import stopping_rule
from .what_ran import listed, what_ran
from .wording import margin_in_words

_ALL = 200


def methods(study: Study, answers: Sequence[Answer]) -> str:
    sentences = [f"We compared {listed(study.approaches)}, with {_runs(study)}."]
    if study.manifest:
        sentences += what_ran(study, study.manifest.experiment)
        sentences += policies_used(study, study.manifest)
    sentences += _tests(study, answers)
    return " ".join([*sentences, f"The analysis used onmar {provenance.versions().get('onmar')}."])


def _runs(study: Study) -> str:
    """The finished ones. Where their number goes by the approach or by the dataset, each number is given."""
    sizes = study.results.groupby([*PAIR, "approach"], sort=False).size().unstack(fill_value=0)
    by_dataset = sizes.set_axis(sizes.index.map("/".join))
    fewest, most = sizes.min(axis=None), sizes.max(axis=None)
    if fewest == most:
        return f"{count(most, 'run')} on each dataset"
    if sizes.nunique().eq(1).all():
        return f"{_numbers(sizes.iloc[0], 'of')} on each dataset"
    if by_dataset.nunique(axis="columns").eq(1).all():
        return _numbers(by_dataset.iloc[:, 0], "on")
    return f"{fewest:,} to {most:,} runs of each on each dataset"


def _numbers(runs: pd.Series, preposition: str) -> str:
    groups = runs.groupby(runs, sort=False)
    return ", and ".join(f"{count(number, 'run')} {preposition} {listed(own.index)}" for number, own in groups)


def _tests(study: Study, answers: Sequence[Answer]) -> Iterator[str]:
    yield "We report mean test scores with 95% Student intervals."
    standings = {answer.application: answer.standing for answer in answers if answer.standing}
    if not standings:
        return
    yield (
        f"Approaches were compared by two-sided rank tests at the level {ALPHA}, with Holm's correction, and a "
        "difference only counted if the means agreed with it. An approach was called the best if all its comparisons "
        "passed without correction (an intersection-union test)."
    )
    yield from stopping_rule(study)
    yield from _pairing(study)
    across = defaultdict(list)
    for name, each in standings.items():
        if len(each.scores.datasets) > 1:
            across[_across_datasets(each)].append(name)
    for how, names in across.items():
        yield f"Across the datasets of {some(names, _ALL)}, {how}."
    scales = dict.fromkeys(each.scores.scale for each in standings.values() if each.scores.scale.has_margin)
    if scales:
        margins = " or ".join(margin_in_words(scale, study.margin) for scale in scales)
        yield f"Two approaches count as equivalent if two one-sided tests put their difference within {margins}."


def _pairing(study: Study) -> Iterator[str]:
    compared = []
    for _, rows in study.pairs():
        scores = scores_of(study, rows)
        compared += [scores.compared(scores.datasets[0], *pair) for pair in combinations(scores.approaches, 2)]
    if any(each.is_paired for each in compared):
        ragged = ", without those that only one of the two had" * any(each.left_out for each in compared)
        yield f"On one dataset, Wilcoxon's signed-rank test paired the runs by their number{ragged}."
    if not all(each.is_paired for each in compared):
        yield "Where two approaches had few or no run numbers in common, the Mann-Whitney test compared all their runs."


def _across_datasets(standing: Standing) -> str:
    if standing.basis is Basis.DATASETS:
        test = "the sign test" if standing.scores.scale is Scale.WINS else "Wilcoxon's signed-rank test"
        return f"each dataset's mean score was one observation of {test}"
    paired = [each.contrast.is_paired for each in standing.judgements]
    pooled = "the paired differences of all runs were pooled, after scaling those of each dataset"
    combined = "the datasets' tests were combined by Stouffer's method"
    if all(paired):
        return pooled
    return f"{pooled}, and where runs did not pair, {combined}" if any(paired) else combined
