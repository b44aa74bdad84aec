"""Settling which policy the cells of `learned` use, before any of them runs."""

from ..common.errors import InputError
from ..common.formatting import some
from ..common.terminal import print_warnings
from ..experiment.grid import Experiment, Setup
from ..experiment.problem import Problem
from ..policies.choosing import Chosen, check_genes, choose, find_policy
from ..policies.relatives import Likeness


def setups_with_a_policy(experiment: Experiment) -> dict[str, Setup]:
    """By name: those of the approaches that read the key `policy`."""
    cells = [cell for cell in experiment.first_runs() if experiment.approach(cell.approach).uses_a_policy]
    return {experiment.setup_name(cell): experiment.setup_of(cell) for cell in cells}


def check_policies(experiment: Experiment, *, importing: bool = True) -> None:
    """Needs no data. With `importing`, a user's application is checked too, if its class holds its space."""
    for name, setup in setups_with_a_policy(experiment).items():
        setting = setup.settings.policy
        try:
            policy = find_policy(setting, setup.space_name) if setting else None
            if policy and setup.plugin and importing:
                check_genes(policy, setting, getattr(setup.builder(), "space", None))
        except InputError as error:
            raise InputError(f"{name}: {error}") from None


def chosen_policy(problem: Problem, dataset_name: str) -> Chosen:
    setup = problem.setup
    setting = setup.settings.policy
    policy = find_policy(setting, setup.space_name)
    if policy is None:
        return Chosen(setup.space_name)
    if setup.plugin:
        check_genes(policy, setting, problem.application(2).space)
    chosen = choose(policy, setting, Likeness.of(dataset_name, problem.dataset))
    if chosen.only_guesses:
        print_warnings(
            [f"{setup.pair}: the policy did little better than guessing in its test, so `learned` runs without it"]
        )
    elif chosen.model is None:
        print_warnings(
            [
                f"{setup.pair}: the policy learned from {some(chosen.left_out)}, and this dataset has the same name or "
                "like examples. No part of the policy is free of them, so `learned` runs without it here."
            ]
        )
    return chosen
