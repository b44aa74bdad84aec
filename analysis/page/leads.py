"""Sentences about one comparison: the lead, the runs behind it, and where the mean and the ranks disagree."""

import math
from collections.abc import Iterator

import numpy as np

from ...pipeline.common.formatting import count
from ..statistics.contrasts import Basis, Contrast, Scores
from ..statistics.differences import mean_over
from ..statistics.scales import Scale
from ..statistics.standings import Judgement, Outcome
from .wording import amount, score_text

_FEW = 0.25  # Of the runs.


def lead_in_words(contrast: Contrast, *, of_time: bool = False) -> str:
    """What follows the approach's name."""
    facts = [] if math.isnan(contrast.lead) else [_lead(contrast, of_time)]
    datasets = contrast.wins + contrast.losses + contrast.ties
    if datasets > 1:
        ahead = "is ahead" if facts else f"is ahead of {contrast.versus}"
        level = f" and level on {contrast.ties}" if contrast.ties else ""
        facts.append(f"{ahead} on {contrast.wins} of the {datasets} datasets{level}")
    return ", and ".join(facts)


def _lead(contrast: Contrast, of_time: bool) -> str:
    """The interval is turned with the sentence, so that it holds the number that the sentence gives."""
    scale, versus = contrast.scale, contrast.versus
    ends = (contrast.lead, *contrast.interval)
    if contrast.lead < 0:
        size, high, low = (scale.behind(-end) for end in ends)
    else:
        size, low, high = map(scale.ahead, ends)
    spread = "" if math.isnan(low) else f" (95% interval {amount(low, scale, unit=False)} to {amount(high, scale)})"
    if not contrast.lead:
        return f"is level with {versus}{spread}"
    if of_time and scale is Scale.PERCENT:
        return f"takes {amount(size, scale)} {'less' if contrast.lead > 0 else 'more'} time than {versus}{spread}"
    return f"is {amount(size, scale)} {'ahead of' if contrast.lead > 0 else 'behind'} {versus}{spread}"


def runs_compared(scores: Scores, contrast: Contrast) -> str:
    """The opening of a sentence about the lead. It is empty if the comparison uses every run of both."""
    compared = [scores.compared(each, contrast.approach, contrast.versus) for each in scores.datasets]
    if not any(each.left_out for each in compared):
        return ""
    if len(compared) == 1:
        return f"In the {count(len(compared[0].first), 'run')} that both have, "
    return "In the runs that both have, " if all(each.is_paired for each in compared) else "In the runs compared, "


def disagreements(scores: Scores, judgement: Judgement) -> Iterator[str]:
    """The lead and its interval are the mean's, and the verdict is a rank test's. This says where they part."""
    contrast = judgement.contrast
    low, high = contrast.interval
    if doubt := _doubt_in_units(scores, contrast):
        yield doubt
        low, high = math.nan, math.nan  # That says enough of the interval.
    if contrast.ranks_oppose_the_mean and judgement.outcome not in (Outcome.EQUIVALENT, Outcome.SPLIT):
        side = contrast.test.direction
        if contrast.basis is Basis.RUNS:  # The lead's own sentence counts the datasets.
            yield f"However, {_record(contrast, side)}."
        yield from _runs_that_decide(scores, *_sides(contrast, side))
    elif judgement.outcome in (Outcome.BETTER, Outcome.WORSE) and low <= 0 <= high:
        yield f"That interval includes zero, but the test uses ranks, and {_record(contrast, contrast.test.direction)}."
    elif judgement.outcome is Outcome.UNDECIDED and (low > 0 or high < 0):
        yield f"That interval excludes zero, but the test uses ranks, and its corrected p is {judgement.p_holm:.2g}."


def _doubt_in_units(scores: Scores, contrast: Contrast) -> str:
    """The interval of a ratio is an approximation, which an extreme run makes too narrow."""
    low, high = contrast.interval
    if contrast.scale is not Scale.PERCENT or len(scores.datasets) > 1 or not (low > 0 or high < 0):
        return ""
    low, high = mean_over(contrast.differences).interval(contrast.level)
    if not low <= 0 <= high:
        return ""
    return f"Measured in {scores.datasets[0].metric.title} and not in per cent, that interval includes zero."


def _sides(contrast: Contrast, side: int) -> tuple[str, str]:
    return (contrast.approach, contrast.versus) if side > 0 else (contrast.versus, contrast.approach)


def _record(contrast: Contrast, side: int) -> str:
    winner, loser = _sides(contrast, side)
    share = contrast.share_won(side)
    if not contrast.is_paired:
        return f"a run of {winner} beats a run of {loser} {share:.0%} of the time"
    size = sum(each.size for each in contrast.differences)
    preposition = "in" if contrast.basis is Basis.RUNS else "on"
    return f"{winner} beats {loser} {preposition} {round(share * size)} of the {size} {contrast.basis.value}s"


def _runs_that_decide(scores: Scores, usual_winner: str, other: str) -> Iterator[str]:
    """A few runs decide a mean if nearly all others lie on its far side, and their median reverses the comparison."""
    for dataset in scores.datasets:
        metric = dataset.metric
        runs = scores.compared(dataset, usual_winner, other)
        own, theirs = metric.signed(runs.first), metric.signed(runs.second)
        if own.mean() > theirs.mean():
            continue
        if np.mean(own < own.mean()) <= _FEW and np.median(own) > theirs.mean():
            name, kind, extreme, values, score = usual_winner, "bad", "worst", own, own.min()
        elif np.mean(theirs > theirs.mean()) <= _FEW and np.median(theirs) < own.mean():
            name, kind, extreme, values, score = other, "good", "best", theirs, theirs.max()
        else:
            continue
        median, score = (score_text(metric.signed(each), metric) for each in (np.median(values), score))
        yield (
            f"A few {kind} runs decide the mean of {name} on {dataset.name}: its median is {median}, and its "
            f"{extreme} run has {score}."
        )
        return
