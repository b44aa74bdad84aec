"""Templates as named parameters: a base model inside up to `deepest` levels of ensembles."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..engine.space import Interval, Pick
from .grammar import KINDS, Role, Word, ensembles
from .tree import Node, Template, walk

_NO_ENSEMBLE = "none"


def assembled(forms: Sequence[Node], deepest: int, pick: Pick) -> list[Node]:
    """The template first, and then ever simpler ones, down to its base model with its defaults."""
    by_text = {str(form): form for form in forms}
    form = by_text[pick("base", list(by_text))]
    tuned = _tuned(form, "", pick)
    if form.children:
        tuned = replace(
            tuned, children=tuple(_tuned(child, "", pick) for child in form.children if isinstance(child, Node))
        )
    found = [tuned, form]
    for level in range(deepest):
        kind = pick(f"ensemble.{level}", [_NO_ENSEMBLE, *_ensembles(form.role)])
        if kind == _NO_ENSEMBLE:
            break
        judge = by_text[pick(f"judge.{level}", list(by_text))] if KINDS[kind].judged else None
        with suppress(ValueError):  # Past a limit.
            found.insert(0, _tuned(Node(kind, children=(found[0],), judge=judge), f"{level}.", pick))
    return found


def of_template(template: Template, forms: Sequence[Node]) -> dict[str, Any]:
    """Of its first base model, with no ensemble."""
    nodes = [node for _, node in walk(template) if isinstance(node, Node)]
    base = next(node for node in nodes if not node.depth)
    inner = [node for _, node in walk(base) if isinstance(node, Node)]
    bare = Node(base.kind, children=tuple(Node(node.kind) for node in inner[1:]))
    if bare not in forms:
        return {}
    values = {f"{node.kind}.{name}": value for node in inner for name, value in node.parameters.items()}
    return values | {"base": str(bare), "ensemble.0": _NO_ENSEMBLE}


def _ensembles(role: Role) -> list[str]:
    return [name for name in ensembles(role) if name != "Voting"]  # One member would vote alone.


def _tuned(node: Node, prefix: str, pick: Pick) -> Node:
    values = {}
    for name, known in KINDS[node.kind].parameters.items():
        if isinstance(known, Word):
            values[name] = pick(f"{prefix}{node.kind}.{name}", known.options)
        else:
            interval = Interval(known.low, known.high, log=True, integer=isinstance(known.default, int))
            values[name] = pick(f"{prefix}{node.kind}.{name}", interval)
    return node.having(**values)
