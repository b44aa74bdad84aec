"""Changes to a template that the grammar allows."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import numpy as np

from .grammar import KINDS, Role, Word, ensembles
from .tree import Node, Template, Wildcard, base_forms, grafted, walk

CHANGE_RATE = 0.5
LEAF_RATE = 0.1
NOISE_RATE = 0.7
_TRIES = 50
_T = TypeVar("_T")


def pick(options: Sequence[_T], rng: np.random.Generator) -> _T:
    return options[int(rng.integers(len(options)))]


def mutant(template: Template, deepest: int, rng: np.random.Generator, *, spread: float = 0.25) -> Template:
    """With `deepest` below 0, only parameters change."""
    for _ in range(_TRIES):
        changed = template
        with suppress(ValueError):  # Past a limit.
            if deepest >= 0 and rng.random() < CHANGE_RATE:
                changed = _change_a_node(changed, rng)
            if deepest >= 0 and rng.random() < LEAF_RATE:
                changed = _add_a_leaf(changed, rng)
            if rng.random() < NOISE_RATE:
                changed = with_noise(changed, spread, rng)
            if changed != template and changed.depth <= max(deepest, template.depth):
                return changed
    return template


def wrapped(template: Template, kind: str, rng: np.random.Generator) -> Node:
    """As the members of a new ensemble."""
    return Node(kind, children=(template,), judge=_leaf(template.role, rng) if KINDS[kind].judged else None)


def with_noise(template: Template, spread: float, rng: np.random.Generator) -> Template:
    """Moves one parameter of one node, and each of that node's other parameters with some probability."""
    tunable = [(place, node) for place, node in walk(template) if isinstance(node, Node) and node.parameters]
    if not tunable:
        return template
    place, node = pick(tunable, rng)
    known = KINDS[node.kind].parameters
    surely = pick(list(node.parameters), rng)
    moved = {
        name: known[name].moved(value, spread, rng)
        for name, value in node.parameters.items()
        if name == surely or rng.random() < (0.2 if isinstance(known[name], Word) else 0.4)
    }
    if "members" in moved:
        moved["members"] = max(int(moved["members"]), len(node.children))
    return grafted(template, place, node.having(**moved))


def families(template: Template) -> frozenset[str]:
    """The kinds of base model that do its predicting."""
    below = template.children if isinstance(template, Node) else template.parts
    if below:
        return frozenset().union(*map(families, below))
    return frozenset({template.kind if isinstance(template, Node) else "?"})


def crossed(first: Template, second: Template, rng: np.random.Generator) -> Template:
    """The first, with one branch replaced by a branch of the second that has the same role."""
    place, old = pick(list(walk(first)), rng)
    with suppress(ValueError):  # The second has no such branch, or the child is past a limit.
        return grafted(first, place, pick([node for _, node in walk(second) if node.role == old.role], rng))
    return first


def _leaf(role: Role, rng: np.random.Generator) -> Template:
    return pick(base_forms(role), rng)


def _change_a_node(template: Template, rng: np.random.Generator) -> Template:
    """A base model becomes another, or an ensemble of itself. An ensemble becomes another, grows, or gives way."""
    place, node = pick(list(walk(template)), rng)
    kind = pick([name for name in ensembles(node.role) if name != "Voting"], rng)
    draw = rng.random()
    changed: Template
    if isinstance(node, Wildcard):
        changed = pick(node.options, rng)
    elif draw < 0.5 and KINDS[node.kind].below != node.role:
        changed = _leaf(node.role, rng)
    elif draw < 0.2:
        changed = pick(node.children, rng)
    elif draw < 0.5:
        changed = wrapped(node.children[0], kind, rng)
        changed = replace(changed, children=node.children) if KINDS[kind].several else changed
    else:
        rng.random()  # The first release drew here, and the `templates` application must give its scores.
        changed = wrapped(node, kind, rng)
    return grafted(template, place, changed)


def _add_a_leaf(template: Template, rng: np.random.Generator) -> Template:
    lists = [(place, node) for place, node in walk(template) if isinstance(node, Node) and KINDS[node.kind].several]
    if not lists:
        return template
    place, node = pick(lists, rng)
    return grafted(template, place, replace(node, children=(*node.children, _leaf(node.role, rng))))
