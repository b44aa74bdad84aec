"""Which genes move the score, and which of their values are good: SHAP values of boosted trees."""

import json
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...pipeline.policies.vocabulary import genes_of
from .gene_values import STAGES, labelled, stage_of

_FEWEST = 30  # Evaluations in a stage.
_SIBLINGS = 3  # So many candidates from one state are measured against their own mean.
_TREES = 50
_PARAMETERS = {"max_depth": 3, "eta": 0.15, "min_child_weight": 8, "max_bin": 32, "nthread": 1, "seed": 0}


class Importance(NamedTuple):
    """An effect is what a value adds to a step's score, against the gene's other values. It is signed like a score."""

    overall: pd.Series  # By gene: the mean size of its effect, over the evaluations that read it.
    by_stage: pd.DataFrame  # The same, with a column for each stage.
    values: pd.DataFrame  # With the columns gene, value, span, evaluations and effect.


def importance_of(evaluations: pd.DataFrame) -> Importance | None:
    """The scores are signed, and each row also has its `cell` and that cell's `timesteps`."""
    rows = evaluations.assign(gain=_gains(evaluations)).dropna(subset="gain").reset_index(drop=True)
    genes = pd.DataFrame([genes_of(json.loads(design)) for design in rows.design], dtype=object)
    values = {gene: labelled(column.dropna()) for gene, column in genes.items()}
    stages = stage_of(rows.steps, rows.timesteps)
    codes = pd.DataFrame({gene: each.codes for gene, each in values.items()}, index=rows.index, dtype=float)
    kinds = ["q" if each.is_ordered else "c" for each in values.values()]
    parts = [_effects(codes.loc[own.index], kinds, own) for _, own in rows.groupby(stages) if len(own) >= _FEWEST]
    if not (parts and values):
        return None
    effects = pd.concat(parts)
    found = [
        (gene, each.labels[int(code)], each.spans[int(code)], len(own), own.mean())
        for gene, each in values.items()
        for code, own in effects[gene].dropna().groupby(codes[gene])
    ]
    return Importance(
        overall=effects.abs().mean().dropna(),
        by_stage=effects.abs().groupby(stages).mean().T.reindex(columns=STAGES),
        values=pd.DataFrame(found, columns=["gene", "value", "span", "evaluations", "effect"]),
    )


def _gains(rows: pd.DataFrame) -> pd.Series:
    """A design that diverged gains as little as any. A trial that lost its race has no score, and is left out."""
    first = rows.parent_score.isna()
    gains = rows.score - rows.parent_score.mask(first, rows.score[first].median())
    gains = gains.mask(rows.diverged, gains.min()).clip(*gains.quantile([0.01, 0.99]))
    siblings = gains.groupby([rows.cell, rows.phase, rows.timestep, rows.steps, rows.parent_score], dropna=False)
    return gains - siblings.transform("mean").where(siblings.transform("count") >= _SIBLINGS, 0)


def _effects(codes: pd.DataFrame, kinds: list[str], rows: pd.DataFrame) -> pd.DataFrame:
    """NaN where a gene was not read. The trees also see the state, so that no gene gets the credit for that."""
    import xgboost  # It takes a second, and a report on a table never needs it.

    inputs = np.column_stack([codes, rows.steps, rows.parent_score.astype(float)])
    spread = rows.gain.std() or 1.0  # XGBoost would not split on an error of 1e-9.
    data = xgboost.DMatrix(
        inputs, rows.gain / spread, feature_types=[*kinds, "q", "q"], enable_categorical=True, nthread=1
    )
    shares = xgboost.train(_PARAMETERS, data, _TREES).predict(data, pred_contribs=True)[:, : len(kinds)]
    effects = pd.DataFrame(spread * shares.astype(float), codes.index, codes.columns).where(codes.notna())
    return effects - effects.mean()  # Whether a gene is read at all may say much, and says nothing of its values.
