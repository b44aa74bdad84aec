"""How each column is read. It is settled in training and stored with the model, so that new rows are read alike."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class NumberColumn:
    decimal_mark: str | None = None  # None if the training table did not show one.
    unit: str | None = None  # Of time, if the column holds durations or times of day.


@dataclass(frozen=True)
class TextColumn:
    keep_case: bool = False  # Whether spellings that differ in letter case are different categories.
    verbatim: tuple[str, ...] = ()  # Declared names that must not be tidied, such as an NA that is a value.
    categories: tuple[str, ...] | None = None  # Those seen in training, or None if there were too many to list.


Schema = Mapping[str, NumberColumn | TextColumn]


def kinds_of(schema: Schema) -> dict[str, str]:
    return {name: "number" if isinstance(column, NumberColumn) else "text" for name, column in schema.items()}


def details_of(schema: Schema) -> dict[str, dict[str, Any]]:
    return {name: asdict(column) for name, column in schema.items()}


def stored_schema(kinds: Mapping[str, str], details: Mapping[str, Mapping[str, Any]]) -> Schema:
    """The inverse of the two above. onmar 0.1 stored no details, and the defaults read a table as it did."""
    schema: dict[str, NumberColumn | TextColumn] = {}
    for name, kind in kinds.items():
        fields = details.get(name, {})
        if kind == "number":
            schema[name] = NumberColumn(**fields)
        else:
            categories = fields.get("categories")
            schema[name] = TextColumn(
                keep_case=fields.get("keep_case", False),
                verbatim=tuple(fields.get("verbatim", ())),
                categories=None if categories is None else tuple(categories),
            )
    return schema
