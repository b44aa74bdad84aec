"""Templates as the GA's design space."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...engine.space import Design, Pick
from ...templates import mutation, parameters
from ...templates.cost_model import Size, seconds_in_an_experiment
from ...templates.grammar import KINDS, Role
from ...templates.text import parse
from ...templates.tree import Node, Template, base_forms, modern_forms, walk

_GENES = 4  # A template mutates as often as a chromosome of so many genes would.
_TRIES = 10
# No design is a blend. But one more number in `encode`, even a constant one, would change what a meta-learner does.
_LATER_PARAMETERS = {"Blend": ("threshold", "favour"), "BlendRegressor": ("shift", "within")}


@dataclass(frozen=True)
class TemplateSpace:
    size: Size  # Of all training rows, so that a design stays affordable as the data grows.
    deepest: int
    most_seconds: float  # As estimated from the tree, and never by the clock.
    role: Role = "classifier"
    mutant_share: float = 0.5
    is_modern: bool = False  # Whether it also has the base models that go beyond the paper.

    def sample(self, rng: np.random.Generator) -> Design:
        design = {"template": str(mutation.pick(self._forms, rng))}
        return self.mutate(self.mutate(design, 0.2, rng), 0.2, rng)

    def crossover(self, first: Design, second: Design, rng: np.random.Generator) -> tuple[Design, Design]:
        """Each child takes a branch of the other parent."""
        one = parse(first["template"], self.role)
        other = parse(second["template"], self.role)
        return (
            self._first_allowed([mutation.crossed(one, other, rng)], first),
            self._first_allowed([mutation.crossed(other, one, rng)], second),
        )

    def mutate(self, design: Design, rate: float, rng: np.random.Generator) -> Design:
        if rng.random() < (1 - rate) ** _GENES:
            return design
        template = parse(design["template"], self.role)
        return self._first_allowed((mutation.mutant(template, self.deepest, rng) for _ in range(_TRIES)), design)

    def encode(self, design: Design) -> list[float]:
        """Its depth, and for each kind of node how many it has and where their parameters lie on average."""
        template = parse(design["template"], self.role)
        values = [template.depth / max(1, self.deepest)]
        for name, kind in KINDS.items():
            if not kind.is_gene or (kind.is_modern and not self.is_modern):
                continue
            nodes = [node for _, node in walk(template) if isinstance(node, Node) and node.kind == name]
            values.append(float(np.log2(1 + len(nodes))))
            values += [
                sum(known.place(node.parameters[key]) for node in nodes) / max(1, len(nodes))
                for key, known in kind.parameters.items()
                if key not in _LATER_PARAMETERS.get(name, ())
            ]
        return values

    def assemble(self, pick: Pick) -> Design:
        """An ensemble that would be too slow gives way to its base model, and that to one with its defaults."""
        choices = parameters.assembled(self._forms, self.deepest, pick)
        return self._first_allowed(choices, {"template": str(choices[-1])})

    def parameters(self, design: Design) -> dict[str, Any]:
        return parameters.of_template(parse(design["template"], self.role), self._forms)

    @cached_property
    def _forms(self) -> list[Node]:
        modern = tuple(form for form in modern_forms(self.role) if KINDS[form.kind].is_gene)
        forms = base_forms(self.role) + (modern if self.is_modern else ())
        return [form for form in forms if self._allows(form)] or [min(forms, key=self._seconds)]

    def _seconds(self, template: Template) -> float:
        return seconds_in_an_experiment(template, self.size, self.size.rows // 3)

    def _allows(self, template: Template) -> bool:
        return template.depth <= self.deepest and self._seconds(template) <= self.most_seconds

    def _first_allowed(self, templates: Iterable[Template], otherwise: Design) -> Design:
        return next(({"template": str(each)} for each in templates if self._allows(each)), otherwise)
