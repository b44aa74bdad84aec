"""What `templates fit` and `templates show` print of a model."""

import math
from pathlib import Path

from ...pipeline.common.formatting import count
from ...pipeline.common.terminal import OUTPUT
from ...pipeline.engine.metrics import METRICS
from ...pipeline.table_model.record import Model

_LEADERS = 5  # Candidates that are listed beside the blend's members. model.json has more.
_LISTED = 10  # Columns.


def print_template(model: Model) -> None:
    from ...pipeline.templates.drawing import drawn
    from ...pipeline.templates.text import parse

    OUTPUT.print(f"template: {model.template}\n")
    OUTPUT.print(drawn(parse(model.template, "classifier" if model.classes else "regressor")), soft_wrap=False)
    OUTPUT.print()
    _print_leaderboard(model)
    _print_importances(model)
    if _has_own_score(model):
        OUTPUT.print(_held_out_score(model))
    if model.accuracy is not None:
        OUTPUT.print(
            f"held-out accuracy {_with_interval(model.accuracy, model.held_out_rows)}; "
            f"balanced {model.balanced_accuracy:.3f}; the commonest class gets {model.majority_accuracy:.3f}"
        )
    how = f"evolved for {count(model.generations, 'generation')} and trained" if model.generations else "trained"
    OUTPUT.print(f"  {how} on {count(model.searched_rows, 'row')}, and scored on {model.held_out_rows:,} others")


def print_members(root: Path, model: Model) -> None:
    from ...pipeline.table_model.voting import members_done, scores_of_the_vote

    if (done := members_done(root, model)) < model.shards:
        OUTPUT.print(f"{done} of {count(model.shards, 'member')} trained; see `onmar status {root}`")
        return
    if model.shards == 1:
        OUTPUT.print(f"the model in {root} is that template, trained on all {model.rows:,} rows")
        return
    value, score = scores_of_the_vote(root, model)
    if _has_own_score(model) and value is not None:
        OUTPUT.print(f"the members' mean has a held-out {_title(model)} of {value:.4g}")
    if score:
        OUTPUT.print(
            f"the vote's held-out accuracy {_with_interval(score.accuracy, model.held_out_rows)}; "
            f"balanced {score.balanced_accuracy:.3f}"
        )
    OUTPUT.print(f"  {model.shards} members in {root}, trained on {model.rows:,} rows, and scored on the same others")


def _print_leaderboard(model: Model) -> None:
    if not (board := model.leaderboard):
        return
    OUTPUT.print(f"the best candidates and the members, by their cross-validated {_title(model)}:")
    OUTPUT.print(f"{'score':>10}  weight  template")
    entries = zip(board["template"], board["score"], board["weight"], strict=True)
    for place, (template, score, weight) in enumerate(entries):
        shown = "undefined" if score is None else f"{score:#.4g}"
        if weight or place < _LEADERS:
            OUTPUT.print(f"{shown:>10}  {f'{weight:.2f}' if weight else '':>6}  {template}")
    OUTPUT.print()


def _print_importances(model: Model) -> None:
    if not model.importances:
        return
    OUTPUT.print("importance: the rise in held-out loss if a column is shuffled (a constant prediction's loss is 1):")
    for name, importance in list(model.importances.items())[:_LISTED]:
        OUTPUT.print(f"{importance:z10.3f}  {name}")
    if len(model.importances) > _LISTED:
        OUTPUT.print(f"{'':10}  and {count(len(model.importances) - _LISTED, 'other column')}, which model.json lists")
    OUTPUT.print()


def _has_own_score(model: Model) -> bool:
    """Whether the line on its accuracy leaves out what it was fitted for."""
    return model.metric != "accuracy" or bool(model.request.get("weight"))


def _title(model: Model) -> str:
    title = model.metric_title or METRICS[model.metric].title
    return f"weighted {title}" if model.request.get("weight") else title


def _held_out_score(model: Model) -> str:
    if model.score is not None and not math.isnan(model.score):  # Earlier formats have NaN for None.
        constant = "" if model.constant_score is None else f"; a constant prediction gets {model.constant_score:.4g}"
        return f"held-out {_title(model)} {model.score:.4g}{constant}"
    cause = f"all held-out rows have the same {'class' if model.classes else 'target'}"
    if model.metric not in METRICS:
        cause = "scikit-learn cannot compute it on the held-out rows"
    other = "--seed" if not model.request.get("ordered") else "order of the rows"
    return (
        f"the held-out {_title(model)} is undefined, since {cause}. "
        f"More rows, another {other} or another --metric may give a score"
    )


def _with_interval(accuracy: float, rows: int) -> str:
    from scipy.stats import binomtest

    low, high = binomtest(round(accuracy * rows), rows).proportion_ci(method="wilson")
    return f"{accuracy:.3f} (95% interval {low:.3f} to {high:.3f})"
