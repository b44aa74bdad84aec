"""The format of a pickled estimator, which names the estimator's class and no other of the project's.

Each object of ours within it is stored as a dictionary, with a label from the table below in place of its class. So a
class may be renamed or moved. If its fields change, raise FORMAT and convert them in `_rebuilt`.
"""

import copy
from collections.abc import Callable
from functools import cached_property
from typing import Any

from sklearn.base import MetaEstimatorMixin

from ..common.errors import InputError
from ..tabular import encoding, frames, wild, zones
from . import blend, blend_inputs, building, ensembles, features, modern, polynomials, preparation, summaries, units
from .feature_machine import FeatureMachine
from .scaled_network import ScaledNetwork

# Format 1 has no summaries of text or of sparse columns, no span in a blend, no leaderboard and no importances.
FORMAT = 2  # Earlier pickles have no number, and name the classes themselves.

_PARTS: dict[str, type] = {
    "frame schema": frames.FrameSchema,
    "fence": wild.Fence,
    "zone": zones.Zone,
    "dates": preparation.Dates,
    "preparation": preparation.Preparation,
    "summary": summaries.Summary,
    "wide columns": summaries.WideColumns,
    "target scale": preparation.TargetScale,
    "encoding": encoding.Encoding,
    "features": features.Features,
    "target encoding": features.TargetEncoding,
    "blend inputs": blend_inputs.BlendInputs,
    "blend": blend.Blend,
    "classifier": building.Classifier,
    "regressor": building.Regressor,
    "tree": building._Tree,
    "classifier model": ensembles.ClassifierModel,
    "cascade generalisation": ensembles.CascadeGeneralisation,
    "delegating": ensembles.Delegating,
    "cascading": ensembles.Cascading,
    "arbitrating": ensembles.Arbitrating,
    "boosting rt": ensembles.BoostingRT,
    "gradient boosting": modern.GradientBoosting,
    "deep network": modern.DeepNetwork,
    "forest": modern.Forest,
    "kernel": modern.Kernel,
    "feature machine": FeatureMachine,
    "scaled network": ScaledNetwork,
    "polynomial": polynomials.Polynomial,
    "local polynomial": polynomials.LocalPolynomial,
    "unit": units.Unit,
}
_LABELS = {kind: label for label, kind in _PARTS.items()}
_LABEL = "(onmar part)"


def as_saved(state: dict[str, Any]) -> dict[str, Any]:
    return {"format": FORMAT, "attributes": _mapped(state, _labelled, {})}


def from_saved(saved: dict[str, Any]) -> dict[str, Any]:
    if "format" not in saved:
        return saved
    if saved["format"] > FORMAT:
        raise InputError(
            f"this estimator was saved by a newer onmar, in format {saved['format']}. "
            f"This onmar reads formats up to {FORMAT}, so upgrade it to load the estimator"
        )
    return _mapped(saved["attributes"], _rebuilt, {})


def _labelled(value: Any, inner: Callable[[Any], Any]) -> Any:
    if type(value) not in _LABELS:
        return None
    cached = {name for name, each in vars(type(value)).items() if isinstance(each, cached_property)}
    fields = {name: inner(each) for name, each in vars(value).items() if name not in cached}
    return {_LABEL: _LABELS[type(value)], "fields": fields}


def _rebuilt(value: Any, inner: Callable[[Any], Any]) -> Any:
    if not (isinstance(value, dict) and value.keys() == {_LABEL, "fields"}):
        return None
    part: Any = object.__new__(_PARTS[value[_LABEL]])
    vars(part).update(inner(value["fields"]))
    return part


def _mapped(value: Any, convert: Callable[[Any, Callable[[Any], Any]], Any], done: dict[int, Any]) -> Any:
    """A copy with all replaced that `convert` gives something for. Arrays and base models are not copied."""

    def inner(each: Any) -> Any:
        return _mapped(each, convert, done)

    if id(value) in done:  # scikit-learn's ensembles hold each member twice.
        return done[id(value)]
    if (found := convert(value, inner)) is not None:
        pass
    elif type(value) in (list, tuple):
        found = type(value)(map(inner, value))
    elif isinstance(value, dict):
        found = copy.copy(value)
        found.update({key: inner(each) for key, each in value.items()})
    elif isinstance(value, MetaEstimatorMixin):
        found = copy.copy(value)
        vars(found).update(inner(vars(value)))
    else:
        return value
    done[id(value)] = found
    return found
