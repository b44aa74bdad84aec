"""A policy's trees, loaded for a cell."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..common.errors import InputError
from .choosing import Chosen, Setting, find_policy, fingerprint, folder_of
from .stored import read_model
from .vocabulary import Vocabulary


class Adviser(NamedTuple):
    vocabulary: Vocabulary
    facts: Sequence[str]
    expected_gains: Callable[[np.ndarray], np.ndarray]  # In per cent, for rows as `Evidence.inputs` gives them.


def load_adviser(setting: Setting, chosen: Chosen) -> Adviser | None:
    if chosen.model is None:
        return None
    import xgboost  # Planning must not wait for it.

    folder, policy = folder_of(setting), find_policy(setting, chosen.space)
    models = [policy.model, *(family.model_without for family in policy.families)] if policy else []
    if not policy or chosen.model not in models or fingerprint(policy, chosen.model) != chosen.fingerprint:
        raise InputError(f"the policy in {folder} has changed since this experiment was submitted; put it back")
    trees = xgboost.Booster({"nthread": 1}, model_file=bytearray(read_model(folder, chosen.model)))
    return Adviser(policy.vocabulary(), policy.facts, trees.inplace_predict)
