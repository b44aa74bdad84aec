"""The first screen: for each application, which approach is best, by how much, at what cost, and how sure that is."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...pipeline.common.formatting import count, duration, some
from ..loading.study import AT_BEST, Study, cost_name, metric_name
from ..statistics.contrasts import Basis, Contrast, Scores, scores_of
from ..statistics.inference import without_noise
from ..statistics.scales import Scale
from ..statistics.standings import Outcome, Standing, standing
from .advice import what_would_settle_it
from .leads import disagreements, lead_in_words, runs_compared
from .wording import amount, margin_in_words, ratio_text, reported_states, score_text, with_verb

_NAMED = 6  # Approaches in a list.
_DATASETS_NAMED = 3
_CHEAPER = 0.8  # Of the leader's cost.
_CLOSE = 3  # Margins. An approach that is further behind is no alternative, however cheap it is.
_SURPRISES = (Outcome.WORSE, Outcome.USUALLY_WORSE, Outcome.USUALLY_BETTER)


@dataclass(frozen=True)
class Answer:
    application: str
    verdict: str
    details: list[str]
    standing: Standing | None = None


def answers(study: Study) -> list[Answer]:
    return [_answer(study, application, rows) for application, rows in study.applications()]


def _answer(study: Study, application: str, rows: pd.DataFrame) -> Answer:
    scores = scores_of(study, rows)
    if not scores.datasets:
        return Answer(application, "No dataset has results of every approach yet.", [])
    if len(scores.approaches) == 1:
        return Answer(application, f"Only {scores.approaches[0]} has results.", list(_only_approach(scores)))
    is_whole = scores.is_complete and len(scores.datasets) == rows.dataset.nunique()
    if is_whole and not any(np.ptp(dataset.values, axis=1).any() for dataset in scores.datasets):
        return Answer(application, "All approaches have the same scores.", [])
    found = standing(scores, study.margin)
    paragraphs = [
        _leads(study, found),
        _outcomes(study, found),
        _cost(study, rows, found),
        _on_equal_terms(study, rows, found),
        [*what_would_settle_it(study, rows, found), *_scope(found, rows.dataset.nunique())],
    ]
    details = [" ".join(sentences) for sentences in paragraphs]
    return Answer(application, _verdict(study, found), [each for each in details if each], found)


def _verdict(study: Study, found: Standing) -> str:
    leader = found.leader
    beaten, equivalent, undecided = map(found.rivals, (Outcome.BETTER, Outcome.EQUIVALENT, Outcome.UNDECIDED))
    if found.has_winner:
        return f"{leader} is better than {beaten[0]}." if len(beaten) == 1 else f"{leader} is the best."
    if found.rivals(Outcome.SPLIT):
        return "Which approach is best depends on the dataset."
    if found.rivals(Outcome.WORSE):
        return "No approach is the best in every comparison."
    if steadier := found.rivals(Outcome.USUALLY_WORSE):
        return f"{with_verb(steadier, 'is', 'are')} usually better than {leader}, but not on average."
    if luckier := found.rivals(Outcome.USUALLY_BETTER):
        return f"{leader} is usually better than {some(luckier)}, but not on average."
    if undecided:
        rivals = some(undecided, 3) if beaten or equivalent or len(undecided) == 1 else "the others"
        too_few = f"there are too few {found.basis.value}s to tell"
        if all(each.contrast.mean_direction > 0 for each in found.judgements):
            return f"{leader} leads, but {too_few} it from {rivals}."
        return f"No approach clearly leads, and {too_few} {leader} from {rivals}."
    within = margin_in_words(found.scores.scale, study.margin)
    rest = ", and better than the rest" if beaten else ""
    return f"{leader} is equivalent to {some(equivalent, _NAMED)} within {within}{rest}."


def _only_approach(scores: Scores) -> Iterator[str]:
    (name,) = scores.approaches
    if len(scores.datasets) > 1 and scores.scale is Scale.POINTS:
        yield f"Over {len(scores.datasets)} datasets, {name} has {_mean_over_datasets(scores, name)}."
    elif len(scores.datasets) <= _DATASETS_NAMED:
        for (dataset, metric, *_), (mean,) in zip(scores.datasets, scores.means, strict=True):
            yield f"On {dataset}, {name} has a mean {metric_name([metric])} of {score_text(mean, metric)}."


def _mean_over_datasets(scores: Scores, name: str) -> str:
    metrics = [dataset.metric for dataset in scores.datasets]
    mean = score_text(scores.means[:, scores.approaches.index(name)].mean(), metrics[0])
    return f"a mean {metric_name(metrics)} of {mean}"


def _levels(scores: Scores, leader: str) -> Iterator[tuple[list[str], str]]:
    """Each sentence with its subjects. Scores in different units have no mean, so each dataset then has its own."""
    datasets = len(scores.datasets)
    if datasets > 1:
        firsts = _chosen(scores, scores.mean_ranks == scores.mean_ranks.min())
        opening = f"Over {datasets} datasets, {with_verb(firsts, 'has', 'share')} the best mean rank"
        opening += "" if scores.is_complete else " in the runs compared"
        if scores.scale is Scale.POINTS:
            joint = " and" if firsts == [leader] and scores.is_complete else f". In all its runs, {leader} has"
            yield [leader], f"{opening}{joint} {_mean_over_datasets(scores, leader)}."
            return
        yield firsts, f"{opening}."
        if datasets > _DATASETS_NAMED:
            return
    for (dataset, metric, values, _), signed in zip(scores.datasets, scores.signed_means, strict=True):
        firsts = _chosen(scores, without_noise(signed.max() - signed, np.abs(signed.max())) == 0)
        extreme = "highest" if metric.higher_is_better else "lowest"
        level = f"the {extreme} mean {metric_name([metric])}, {score_text(metric.signed(signed.max()), metric)}"
        caveat = "" if np.isfinite(values).all() else ", but the means are over different runs"
        yield firsts, f"On {dataset}, {with_verb(firsts, 'has', 'share')} {level}{caveat}."


def _chosen(scores: Scores, mask: np.ndarray) -> list[str]:
    return [scores.approaches[index] for index in np.flatnonzero(mask)]


def _leads(study: Study, found: Standing) -> Iterator[str]:
    """Over the runner-up, the reference, and any approach that the tests do not place behind the leader."""
    levels = list(_levels(found.scores, found.leader))
    yield from (sentence for _, sentence in levels)
    subjects = levels[-1][0]
    surprises = [each for each in found.judgements if each.outcome in _SURPRISES][:2]
    for place, judgement in enumerate(found.judgements):
        contrast = judgement.contrast
        if place and contrast.versus != study.reference and not any(judgement is each for each in surprises):
            continue
        opening = runs_compared(found.scores, contrast)
        name = "It" if subjects == [found.leader] and not opening else found.leader
        yield f"{opening}{name} {lead_in_words(contrast)}."
        remarks = list(disagreements(found.scores, judgement))
        yield from remarks
        subjects = [] if remarks else [found.leader]


def _outcomes(study: Study, found: Standing) -> Iterator[str]:
    """Those that the verdict leaves unsaid."""
    outcomes = {each.outcome for each in found.judgements}
    if len(found.judgements) == 1 and not outcomes & {Outcome.SPLIT, Outcome.WORSE}:
        return
    if outcomes <= {Outcome.BETTER, Outcome.EQUIVALENT}:
        return
    within = margin_in_words(found.scores.scale, study.margin)
    facts = {
        Outcome.BETTER: "significantly better than {}",
        Outcome.WORSE: "significantly worse than {}",
        Outcome.USUALLY_BETTER: "usually better than {}, but not on average",
        Outcome.USUALLY_WORSE: "usually worse than {}, but not on average",
        Outcome.EQUIVALENT: f"equivalent within {within} to {{}}",
        Outcome.SPLIT: "significantly better on one dataset, and worse on another, than {}",
    }
    for outcome, words in facts.items():
        if names := found.rivals(outcome):
            yield f"{found.leader} is {words.format(some(names, _NAMED))}."


def _cost(study: Study, rows: pd.DataFrame, found: Standing) -> Iterator[str]:
    if not study.cost:
        return
    scores, leader = found.scores, found.leader
    timed = _scores_like(study, rows, scores, study.cost)
    if not timed or not timed.means.all():
        return
    # A geometric mean, so that no one dataset decides a ratio.
    typical = dict(zip(timed.approaches, np.exp(np.log(timed.means).mean(axis=0)), strict=True))
    rival = study.reference if study.reference in typical.keys() - {leader} else None
    share = f", which is {ratio_text(typical[leader] / typical[rival])} times that of {rival}" if rival else ""
    run = "A run" if len(scores.datasets) == 1 else "As a geometric mean over the datasets, a run"
    yield f"{run} of {leader} takes {duration(typical[leader])} of {cost_name(study.cost)}{share}."

    def is_an_alternative(contrast: Contrast) -> bool:
        is_close = contrast.scale.has_margin and contrast.lead <= _CLOSE * found.margin
        return is_close and contrast.interval[1] > 0 and typical[contrast.versus] <= _CHEAPER * typical[leader]

    alternatives = [each.contrast for each in found.judgements if is_an_alternative(each.contrast)]
    if alternatives:
        cheapest = min(alternatives, key=lambda contrast: typical[contrast.versus])
        behind, most = (
            amount(scores.scale.behind(lead), scores.scale) for lead in (cheapest.lead, cheapest.interval[1])
        )
        place = f"is {behind} behind, and" if cheapest.lead > 0 else "is not behind on average, but"
        yield (
            f"{cheapest.versus} takes {ratio_text(typical[cheapest.versus] / typical[leader])} times as long. "
            f"It {place} may be up to {most} behind."
        )


def _scores_like(study: Study, rows: pd.DataFrame, scores: Scores, column: str) -> Scores | None:
    """Another column, on the same datasets. None if some approach lacks it on one of them."""
    rows = rows[rows.dataset.isin([dataset.name for dataset in scores.datasets])]
    found = scores_of(study, rows, scores.approaches, column)
    return found if len(found.datasets) == len(scores.datasets) else None


def _on_equal_terms(study: Study, rows: pd.DataFrame, found: Standing) -> Iterator[str]:
    """The leader against the closest approach that reports the other kind of state."""
    best = study.reporting_their_best(rows)
    states = reported_states(found.scores.approaches, best)
    if not states:
        return
    yield states
    at_best = _scores_like(study, rows, found.scores, AT_BEST) if study.has(AT_BEST) else None
    if at_best:
        rivals = (each.contrast.versus for each in found.judgements)
        rival = next(name for name in rivals if (name in best) != (found.leader in best))
        lead = lead_in_words(at_best.contrast(found.leader, rival, found.basis))
        yield f"With each at its best on validation, {found.leader} {lead}."


def _scope(found: Standing, datasets: int) -> Iterator[str]:
    scores = found.scores
    used = len(scores.datasets)
    rivals = {
        name: [scores.compared(dataset, found.leader, name) for dataset in scores.datasets]
        for name in (each.contrast.versus for each in found.judgements)
    }
    unpaired = [name for name, runs in rivals.items() if not all(each.is_paired for each in runs)]
    if unpaired and found.basis is Basis.RUNS:
        where = "" if used == 1 else " on some datasets"
        yield (
            f"{found.leader} has few or no run numbers in common with {some(unpaired)}{where}, so those runs are "
            "compared by an unpaired test, Mann-Whitney's."
        )
    if any(each.left_out for runs in rivals.values() for each in runs):
        yield "A paired comparison leaves out the runs that only one of its two approaches has."
    if used < datasets:
        yield f"This leaves out {count(datasets - used, 'dataset')} on which some approach has no result."
    is_decided = any(each.outcome not in (Outcome.UNDECIDED, Outcome.SPLIT) for each in found.judgements)
    if used > 1 and found.basis is Basis.RUNS and is_decided:
        yield f"This holds for these {used} datasets, which are too few to show what holds for others."
