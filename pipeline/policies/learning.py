"""A policy for one design space, from the evaluations on several datasets."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from ..common.errors import InputError
from ..common.formatting import some
from ..common.terminal import progress_bar
from .relatives import Likeness
from .stored import Family, Policy, Source, digest
from .training import Run, concordance, fit, lessons_of
from .vocabulary import Vocabulary


class NothingToLearn(InputError):
    pass


@dataclass(frozen=True)
class Material:
    """What there is to learn from on one dataset."""

    likeness: Likeness
    runs: Sequence[Run]
    genes: dict[str, str | None] | None  # As `genes_of_a_space` gives them, for a user's application.
    family: str = ""  # Datasets that share one are left out together, even if they are not related.


def learn_policy(space: str, materials: Sequence[Material]) -> tuple[Policy, dict[str, bytes]]:
    """Also gives its trees by their digests: those of all datasets, and those without each family of relatives."""
    tables = [run.evaluations for each in materials for run in each.runs]
    vocabulary = Vocabulary.of(json.loads(text) for table in tables for text in table.design)
    facts = sorted(
        {name for table in tables for text in table.parent_facts.dropna().unique() for name in json.loads(text)}
    )
    genes = _common_genes(space, materials, vocabulary)
    lessons = [lessons_of(each.runs, vocabulary, facts) for each in materials]
    groups = _families(materials)
    models = {}

    def learned_without(group: Sequence[int]) -> tuple[str | None, list[float | None]]:
        trees = fit([each.examples for index, each in enumerate(lessons) if index not in group])
        if trees is None:
            return None, [None] * len(group)
        content = bytes(trees.save_raw("ubj"))
        models[digest(content)] = content
        return digest(content), [concordance(trees, lessons[index].contests) for index in group]

    model, _ = learned_without([])
    if model is None or not vocabulary.values:
        raise NothingToLearn(
            f"no design of {space} ever scored above another in these folders, so there is nothing to learn"
        )
    families = []
    with progress_bar(f"learning for {space}", len(groups)) as advance:
        for group in groups:
            without, concordances = learned_without(group)
            sources = [_source(materials[at], found) for at, found in zip(group, concordances, strict=True)]
            families.append(Family(sources=sources, model_without=without))
            advance(1)
    policy = Policy(
        space=space,
        genes=genes,
        values={gene: list(values) for gene, values in vocabulary.values.items()},
        numeric=sorted(vocabulary.numeric),
        facts=facts,
        families=families,
        model=model,
    )
    return policy, models


def _source(material: Material, concordance: float | None) -> Source:
    return Source.of(material.likeness.reduced(), sum(len(run.evaluations) for run in material.runs), concordance)


def _families(materials: Sequence[Material]) -> list[list[int]]:
    reduced = [each.likeness.reduced() for each in materials]
    alike = np.array([[one.is_related_to(each.likeness) for each in materials] for one in reduced])
    names = np.array([each.family for each in materials])
    related = alike | ((names[:, None] == names) & (names != ""))
    count, labels = connected_components(related, directed=False)
    return [[index for index, label in enumerate(labels) if label == family] for family in range(count)]


def _common_genes(space: str, materials: Sequence[Material], vocabulary: Vocabulary) -> dict[str, str | None] | None:
    """Options that differ between datasets, as a number of clusters may, are free to differ again."""
    known = [each.genes for each in materials if each.genes is not None]
    if not known:
        return None
    first = known[0]
    if any(genes.keys() != first.keys() for genes in known):
        raise InputError(f"the application {space} has different genes in these folders; learn from one version of it")
    gone = [name for name in vocabulary.values if not any(f"{name}.".startswith(f"{gene}.") for gene in first)]
    if gone:
        raise InputError(f"the application {space} ran with genes that it no longer has: {some(gone)}")
    return {
        gene: options if all(genes[gene] == options for genes in known) else None for gene, options in first.items()
    }
