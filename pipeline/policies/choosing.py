"""Which trees a cell may use: those of the policy for its design space that never saw its dataset."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

from ..common.errors import InputError
from ..common.formatting import some
from ..engine.space import Chromosome, Interval
from .relatives import Likeness
from .stored import SHIPPED, Policy, Source, digest, read_model, read_policies

Setting = str | bool | None  # The key `policy`: a folder, false for no policy, or None for the one that ships.
NAMELESS = "own-application"  # A class that `run_once` is given. Only its genes can show which policy is for it.

LEAST_CONCORDANCE = 0.55


class Chosen(NamedTuple):
    """A manifest keeps this for each setup of `learned`."""

    space: str
    model: str | None = None  # The trees' digest. Without any, the rule has only the run's own evidence.
    fingerprint: str = "none"  # Of all that decides the trees' answers.
    learned_from: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()  # The policy's datasets that are related to the cell's.
    only_guesses: bool = False  # Whether the policy was declined because it failed its test.

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Chosen":
        return cls(**record)._replace(learned_from=tuple(record["learned_from"]), left_out=tuple(record["left_out"]))


def folder_of(setting: Setting) -> Path:
    return Path(setting) if isinstance(setting, str) else SHIPPED


def find_policy(setting: Setting, space: str) -> Policy | None:
    """A policy that the user names must fit. Where none that ships does, there is none."""
    if setting is False:
        return None
    policies = {policy.space: policy for policy in read_policies(folder_of(setting))}
    of_users = [policy for policy in policies.values() if policy.genes is not None]
    if space == NAMELESS and len(of_users) == 1:
        return of_users[0]
    if setting and space not in policies:
        raise InputError(
            f"the policy {setting} was learned for {some([*policies])}, and this is another design space: {space}"
        )
    return policies.get(space)


def choose(policy: Policy, setting: Setting, own: Likeness) -> Chosen:
    space = policy.space
    related = [each for each in policy.families if any(one.likeness().is_related_to(own) for one in each.sources)]
    left_out = tuple(source.name for family in related for source in family.sources)
    model = policy.model
    if related:
        if len(related) > 1 or related[0].model_without is None:
            return Chosen(space, left_out=left_out)
        model = related[0].model_without
    read_model(folder_of(setting), model)  # A damaged file should show now, and not in a job.
    used = [source for family in policy.families if family not in related for source in family.sources]
    if only_guesses(used):
        return Chosen(space, only_guesses=True)
    return Chosen(space, model, fingerprint(policy, model), tuple(source.name for source in used), left_out)


def only_guesses(sources: Sequence[Source]) -> bool:
    """Such a policy is worse than none, since it keeps asking for the same poor designs."""
    tested = [source.concordance for source in sources if source.concordance is not None]
    return bool(tested) and mean(tested) < LEAST_CONCORDANCE


def fingerprint(policy: Policy, model: str) -> str:
    return digest(json.dumps([model, policy.values, policy.numeric, policy.facts]).encode())[:10]


def genes_of_a_space(space: object) -> dict[str, str | None] | None:
    """Each gene's options as text, or None for a space that does not list them."""
    if not isinstance(space, Chromosome):
        return None
    return {
        gene: json.dumps(asdict(options) if isinstance(options, Interval) else sorted(options, key=repr))
        for gene, options in space.genes.items()
    }


def check_genes(policy: Policy, setting: Setting, space: object) -> None:
    """A user's application may have been edited since the policy was learned, and still have its name."""
    genes = genes_of_a_space(space)
    if policy.genes is None or genes is None:
        return
    differences = [f"the application has no gene {gene}" for gene in policy.genes if gene not in genes]
    differences += [f"the policy knows no gene {gene}" for gene in genes if gene not in policy.genes]
    differences += [
        f"the gene {gene} had the options {options} and now has {genes[gene]}"
        for gene, options in policy.genes.items()
        if gene in genes and options not in (None, genes[gene])
    ]
    if differences:
        raise InputError(
            f"the policy {setting} was learned for another design space of {policy.space}: {some(differences)}"
        )
