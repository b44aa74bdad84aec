"""The variants that differ in the value of one setting."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...pipeline.experiment.grid import Variant


@dataclass(frozen=True)
class Sweep:
    table: str  # The NAME of its [variants.NAME].
    key: str
    values: list[Any]  # Numbers are in rising order.
    # A line for each combination of the table's other swept values, by its label. It has a variant for each value,
    # or "" where the experiment leaves that one out.
    lines: dict[str, list[str]]

    @property
    def is_numeric(self) -> bool:
        return _are_numbers(self.values)

    @property
    def variants(self) -> list[str]:
        return [name for line in self.lines.values() for name in line if name]


def sweeps_of(variants: Mapping[str, Variant]) -> list[Sweep]:
    """One for each table and each key that it gives two or more values."""
    members: dict[tuple[str, str], dict[str, Variant]] = defaultdict(dict)
    for name, variant in variants.items():
        for key in variant.swept:
            members[variant.table, key][name] = variant
    found = (_sweep(table, key, theirs) for (table, key), theirs in members.items())
    return [sweep for sweep in found if len(sweep.values) > 1]


def _sweep(table: str, key: str, variants: Mapping[str, Variant]) -> Sweep:
    values = []
    for variant in variants.values():
        if variant.swept[key] not in values:  # A value may be a list, so a set will not do.
            values.append(variant.swept[key])
    if _are_numbers(values):
        values.sort()
    lines: dict[str, list[str]] = {}
    for name, variant in variants.items():
        others = [f"{other} = {value}" for other, value in variant.swept.items() if other != key]
        line = lines.setdefault(", ".join(others) or table, [""] * len(values))
        line[values.index(variant.swept[key])] = name
    return Sweep(table, key.removeprefix("approach_options."), values, lines)


def _are_numbers(values: list[Any]) -> bool:
    return all(type(value) in (int, float) for value in values)
