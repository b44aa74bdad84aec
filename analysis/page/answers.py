"""The first screen: for each application, which approach is best, by how much, at what cost, and how sure that is."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...pipeline.common.formatting import count, duration, some
from ..loading.study import Study, cost_name, metric_name
from ..statistics import power
from ..statistics.contrasts import Basis, Contrast, Scores, scores_of
from ..statistics.inference import fewest_pairs
from ..statistics.scales import Scale
from ..statistics.standings import Outcome, Standing, in_order, standing
from .wording import amount, margin_in_words, score_text

_NAMED = 6  # Approaches in a list.
_DATASETS_NAMED = 3
_CHEAPER = 0.8  # Of the leader's cost.
_CLOSE = 3  # Margins. An approach that is further behind is no alternative, however cheap it is.


@dataclass(frozen=True)
class Answer:
    application: str
    verdict: str
    details: list[str]
    standing: Standing | None = None


def answers(study: Study) -> list[Answer]:
    return [_answer(study, application, rows) for application, rows in study.applications()]


def _answer(study: Study, application: str, rows: pd.DataFrame) -> Answer:
    scores = scores_of(study, rows, study.contenders(rows))
    if not scores.datasets:
        return Answer(application, "No dataset has results of every approach yet.", [])
    if len(scores.approaches) == 1:
        return Answer(application, f"Only {scores.approaches[0]} has results.", list(_levels(scores)))
    found = standing(scores, study.margin)
    if not any(differences.any() for each in found.judgements for differences in each.contrast.differences):
        return Answer(application, "All approaches have the same scores.", [])
    details = [
        " ".join([*_levels(scores), *_leads(study, found)]),
        " ".join(_outcomes(study, found)),
        " ".join(_cost(study, rows, found)),
        " ".join([*_what_would_settle_it(study, found), *_scope(found, rows.dataset.nunique())]),
    ]
    return Answer(application, _verdict(study, found), [each for each in details if each], found)


def _verdict(study: Study, found: Standing) -> str:
    leader = found.leader
    beaten, equivalent, split = map(found.rivals, (Outcome.BETTER, Outcome.EQUIVALENT, Outcome.SPLIT))
    if found.has_winner:
        return f"{leader} is better than {beaten[0]}." if len(beaten) == 1 else f"{leader} is the best."
    if split or found.rivals(Outcome.WORSE):
        return "Which approach is best depends on the dataset."
    undecided = found.rivals(Outcome.UNDECIDED)
    if undecided:
        rivals = some(undecided, 3) if beaten or equivalent or len(undecided) == 1 else "the others"
        if math.isclose(found.judgements[0].contrast.lead, 0, abs_tol=1e-12):
            return f"No approach leads, and there are too few {found.basis.value}s to tell {leader} from {rivals}."
        return f"{leader} leads, but there are too few {found.basis.value}s to tell it from {rivals}."
    within = margin_in_words(found.scores.scale, study.margin)
    rest = ", and better than the rest" if beaten else ""
    return f"{leader} is equivalent to {some(equivalent, _NAMED)} within {within}{rest}."


def _levels(scores: Scores) -> Iterator[str]:
    """Scores in different units have no mean, so each dataset then gets a sentence of its own."""
    leader = in_order(scores)[0]
    datasets = scores.datasets
    if len(datasets) > 1:
        metrics = [dataset.metric for dataset in datasets]
        opening = f"Over {len(datasets)} datasets, {leader} has"
        mean = score_text(scores.means[:, scores.approaches.index(leader)].mean(), metrics[0])
        if scores.scale is Scale.POINTS:
            rank = " the best mean rank and" if len(scores.approaches) > 1 else ""
            yield f"{opening}{rank} a mean {metric_name(metrics)} of {mean}."
            return
        if len(scores.approaches) > 1:
            yield f"{opening} the best mean rank."
        if len(datasets) > _DATASETS_NAMED:
            return
    for dataset, means, signed in zip(datasets, scores.means, scores.signed_means, strict=True):
        best = scores.approaches.index(leader) if len(datasets) == 1 else signed.argmax()
        extreme = "highest" if dataset.metric.higher_is_better else "lowest"
        measure, mean = metric_name([dataset.metric]), score_text(means[best], dataset.metric)
        level = f"the {extreme} mean {measure}, {mean}" if len(means) > 1 else f"a mean {measure} of {mean}"
        yield f"On {dataset.name}, {scores.approaches[best]} has {level}."


def _leads(study: Study, found: Standing) -> Iterator[str]:
    """Over the runner-up, and over the reference."""
    for place, contrast in enumerate(each.contrast for each in found.judgements):
        if place and contrast.versus != study.reference:
            continue
        facts = []
        if not math.isnan(contrast.lead):
            facts.append(_lead(contrast))
        datasets = len(found.scores.datasets)
        if datasets > 1:
            ahead = "is ahead" if facts else f"is ahead of {contrast.versus}"
            facts.append(f"{ahead} on {contrast.wins} of the {datasets} datasets")
        if facts:
            follows_the_leader = found.scores.scale is Scale.POINTS or datasets == 1
            yield f"{'It' if follows_the_leader else found.leader} {', and '.join(facts)}."


def _lead(contrast: Contrast) -> str:
    scale = contrast.scale
    lead, low, high = map(scale.ahead, (contrast.lead, *contrast.interval))
    spread = "" if math.isnan(low) else f" (95% interval {amount(low, scale, unit=False)} to {amount(high, scale)})"
    if math.isclose(lead, 0, abs_tol=1e-12):
        return f"is level with {contrast.versus}{spread}"
    if lead < 0:
        return f"has a lead of {amount(lead, scale)} over {contrast.versus}{spread}"
    return f"is {amount(lead, scale)} ahead of {contrast.versus}{spread}"


def _outcomes(study: Study, found: Standing) -> Iterator[str]:
    """Those that the verdict leaves unsaid."""
    beaten, equivalent, split, worse, undecided = map(
        found.rivals, (Outcome.BETTER, Outcome.EQUIVALENT, Outcome.SPLIT, Outcome.WORSE, Outcome.UNDECIDED)
    )
    if not (split or worse or undecided):
        return
    facts = {
        "significantly better than": beaten,
        "significantly worse than": worse,
        f"equivalent within {margin_in_words(found.scores.scale, study.margin)} to": equivalent,
        "significantly better on one dataset, and worse on another, than": split,
    }
    for words, names in facts.items():
        if names:
            yield f"{found.leader} is {words} {some(names, _NAMED)}."


def _cost(study: Study, rows: pd.DataFrame, found: Standing) -> Iterator[str]:
    if not study.cost:
        return
    scores, leader = found.scores, found.leader
    rows = rows[rows.dataset.isin([dataset.name for dataset in scores.datasets])]
    timed = scores_of(study, rows, scores.approaches, study.cost)
    if len(timed.datasets) < len(scores.datasets) or not timed.means.all():
        return
    # A geometric mean, so that no one dataset decides a ratio.
    typical = dict(zip(timed.approaches, np.exp(np.log(timed.means).mean(axis=0)), strict=True))
    rival = study.reference if study.reference in typical.keys() - {leader} else None
    share = f", which is {typical[leader] / typical[rival]:.2g} times that of {rival}" if rival else ""
    yield f"A run of {leader} takes {duration(typical[leader])} of {cost_name(study.cost)}{share}."

    def is_an_alternative(contrast: Contrast) -> bool:
        is_close = contrast.scale.has_margin and contrast.lead <= _CLOSE * found.margin
        return is_close and contrast.interval[1] > 0 and typical[contrast.versus] <= _CHEAPER * typical[leader]

    alternatives = [each.contrast for each in found.judgements if is_an_alternative(each.contrast)]
    if alternatives:
        cheapest = min(alternatives, key=lambda contrast: typical[contrast.versus])
        behind, most = (
            amount(scores.scale.behind(lead), scores.scale) for lead in (cheapest.lead, cheapest.interval[1])
        )
        yield (
            f"{cheapest.versus} takes {typical[cheapest.versus] / typical[leader]:.2g} times as long. "
            f"It is {behind} behind, and may be up to {most} behind."
        )


def _what_would_settle_it(study: Study, found: Standing) -> Iterator[str]:
    if not found.rivals(Outcome.UNDECIDED):
        return
    noun = found.basis.value
    have, needed = power.size_of(found), power.needed(found)
    strata = len(found.scores.datasets) if found.basis is Basis.RUNS else 1
    fewest = math.ceil(fewest_pairs(len(found.judgements)) / strata)
    if have < fewest:
        yield f"With {count(have, noun)}, no lead can pass the corrected test. That takes at least {fewest}."
    elif have * strata < fewest_pairs(found.pairs):
        enough = math.ceil(fewest_pairs(found.pairs) / strata)
        yield f"With fewer than {enough} {noun}s, correcting for {found.pairs} pairs hides even the largest leads."
    if math.isinf(needed):
        yield f"The closest are so close that even {power.MOST:,} {noun}s may not separate them."
        return
    if math.isnan(needed):
        wanted = max(fewest, have + 1)
    else:
        wanted = int(needed)
        yield (
            f"If the differences are as they now seem, about {count(wanted - have, f'more {noun}')} would settle it "
            f"with a chance of {power.POWER:.0%}."
        )
    if study.manifest and found.basis is Basis.RUNS:
        yield f"To add them, set runs = {wanted} for this application, and run or submit the experiment again."
    elif study.manifest:
        yield "To add datasets, list them in the experiment file, and run or submit it again."
    else:
        yield "Add their rows to the table, and make the report again."


def _scope(found: Standing, datasets: int) -> Iterator[str]:
    used = len(found.scores.datasets)
    if used < datasets:
        yield f"This leaves out {count(datasets - used, 'dataset')} on which some approach has no result."
    if used > 1 and found.basis is Basis.RUNS and (found.rivals(Outcome.BETTER) or found.rivals(Outcome.EQUIVALENT)):
        yield f"This holds for these {used} datasets, which are too few to show what holds for others."
