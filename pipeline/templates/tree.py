"""Templates as immutable, typed trees. One that exists is valid and within the limits."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import TypeGuard

from .grammar import KINDS, Role, Value

MAX_DEPTH = 8
MAX_NODES = 200
MAX_MODELS = 100_000  # Members multiply from level to level.


@dataclass(frozen=True)
class Node:
    kind: str
    given: tuple[tuple[str, Value], ...] = ()  # The parameters that differ from their defaults, in the grammar's order.
    children: tuple["Template", ...] = ()
    judge: "Template | None" = None
    weights: tuple[float, ...] = ()  # Of a blend's children.

    def __post_init__(self) -> None:
        kind = KINDS[self.kind]
        if not kind.below and self.children:
            raise ValueError(f"{self.kind} is a base model, and takes nothing in braces")
        if kind.below and not (len(self.children) == 1 or (kind.several and self.children)):
            wanted = f"one {kind.below} or more" if kind.several else f"one {kind.below}"
            raise ValueError(f"{self.kind} takes {wanted} in braces")
        if kind.judged != (self.judge is not None):
            raise ValueError(f"{self.kind} takes {'a' if kind.judged else 'no'} judge after a semicolon")
        if strangers := [part for part in self.parts if part.role != kind.below]:
            raise ValueError(f"{self.kind} takes a {kind.below}, and {strangers[0]} is a {strangers[0].role}")
        if self.members < len(self.children):
            raise ValueError(f"{self.kind} lists {len(self.children)} templates for {self.members} members")
        if len(self.weights) != len(self.children) * kind.weighted or not all(0 < each < 1e9 for each in self.weights):
            raise ValueError("only the members of a blend have weights, and those are above 0")
        _check_limits(self)

    @property
    def role(self) -> Role:
        return KINDS[self.kind].role

    @property
    def parts(self) -> tuple["Template", ...]:
        return (*self.children, self.judge) if self.judge else self.children

    @cached_property
    def parameters(self) -> dict[str, Value]:
        return {name: each.default for name, each in KINDS[self.kind].parameters.items()} | dict(self.given)

    @property
    def members(self) -> int:
        return int(self.parameters.get("members", len(self.children)))

    @cached_property
    def depth(self) -> int:
        """In ensembles, as the paper counts: 0 for a base model, and for ClassifierModel over one."""
        below = max((part.depth for part in self.parts), default=0)
        is_ensemble = KINDS[self.kind].below == self.role
        return below + 1 if is_ensemble else below

    @cached_property
    def models(self) -> int:
        """At most how many base models it trains, leaving classes and folds aside."""
        return self.members * max((part.models for part in self.parts), default=0) or 1

    def having(self, **parameters: Value) -> "Node":
        return replace(self, given=checked(self.kind, self.parameters | parameters))

    def without(self, *names: str) -> "Node":
        """With the defaults of these parameters."""
        return replace(self, given=tuple(each for each in self.given if each[0] not in names))

    def with_parts(self, parts: tuple["Template", ...]) -> "Node":
        return replace(self, children=parts[:-1], judge=parts[-1]) if self.judge else replace(self, children=parts)

    @property
    def label(self) -> str:
        given = ", ".join(f"{name}={value}" for name, value in self.given)
        return f"{self.kind}({given})" if given else self.kind

    @property
    def prefixes(self) -> list[str]:
        """What stands before each child in the text."""
        return [f"{weight:g} * " for weight in self.weights] or [""] * len(self.children)

    def __str__(self) -> str:
        below = ", ".join(map("".join, zip(self.prefixes, map(str, self.children), strict=True))) + (
            f"; {self.judge}" if self.judge else ""
        )
        return f"{self.label}{{{below}}}" if below else self.label


@dataclass(frozen=True)
class Wildcard:
    """Stands for one of its parts, drawn anew for each model that is made from it. With none, for any base model."""

    role: Role
    parts: tuple["Template", ...] = ()

    def __post_init__(self) -> None:
        if len(self.parts) == 1 or any(part.role != self.role for part in self.parts):
            raise ValueError(f"a wildcard here lists two or more {self.role}s")
        _check_limits(self)

    @property
    def options(self) -> tuple["Template", ...]:
        return self.parts or base_forms(self.role)

    @property
    def depth(self) -> int:
        return max((part.depth for part in self.parts), default=0)

    @property
    def models(self) -> int:
        return max((part.models for part in self.parts), default=1)

    @property
    def label(self) -> str:
        return "one of" if self.parts else f"any base {self.role}"

    def with_parts(self, parts: tuple["Template", ...]) -> "Template":
        return parts[0] if len(parts) == 1 else replace(self, parts=parts)

    def __str__(self) -> str:
        return f"<{' | '.join(map(str, self.parts))}>" if self.parts else "?"


Template = Node | Wildcard
Place = tuple[int, ...]  # Indices into `parts`, from the root down.


def checked(kind: str, parameters: Mapping[str, Value]) -> tuple[tuple[str, Value], ...]:
    """As a node holds them."""
    given = []
    for name, known in KINDS[kind].parameters.items():
        try:
            if (value := known.checked(parameters.get(name, known.default))) != known.default:
                given.append((name, value))
        except ValueError as error:
            raise ValueError(f"{name} of {kind} {error}, not {parameters[name]}") from None
    return tuple(given)


@cache
def base_forms(role: Role) -> tuple[Node, ...]:
    """The paper's minimal templates."""
    own = tuple(Node(name) for name, kind in KINDS.items() if kind.role == role and not (kind.below or kind.is_modern))
    if role == "regressor":
        return own
    return own + tuple(Node("ClassifierModel", children=(each,)) for each in base_forms("regressor"))


@cache
def modern_forms(role: Role) -> tuple[Node, ...]:
    return tuple(Node(name) for name, kind in KINDS.items() if kind.role == role and kind.is_modern and not kind.below)


def is_blend(template: Template) -> TypeGuard[Node]:
    return isinstance(template, Node) and KINDS[template.kind].weighted


def walk(template: Template, place: Place = ()) -> Iterator[tuple[Place, Template]]:
    yield place, template
    for index, part in enumerate(template.parts):
        yield from walk(part, (*place, index))


def grafted(template: Template, place: Place, branch: Template) -> Template:
    if not place:
        return branch
    parts = template.parts
    at = place[0]
    return template.with_parts((*parts[:at], grafted(parts[at], place[1:], branch), *parts[at + 1 :]))


def _check_limits(template: Template) -> None:
    if any(map(is_blend, template.parts)):
        raise ValueError("a blend can stand only at the top of a template")
    for what, found, most in (
        ("levels of ensembles", template.depth, MAX_DEPTH),
        ("nodes", sum(1 for _ in walk(template)), MAX_NODES),
        ("models to train", template.models, MAX_MODELS),
    ):
        if found > most:
            raise ValueError(f"it has {found:,} {what}, and the limit is {most:,}")
