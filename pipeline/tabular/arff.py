"""ARFF as Weka's manual defines it.

No library is used, since none reads the whole format. liac-arff refuses dates, weights, tabs and comments after values,
and SciPy refuses sparse rows, string attributes and comments after values.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from ..common.errors import InputError, unknown
from ..common.formatting import name_key
from .categories import tidy
from .cells import Batch, Cells, transposed
from .header import Lacking, check_header, column_name

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
# Weka's tokens are a quoted value, a brace, a comment or a bare word. Commas and white space lie between them.
_TOKEN = re.compile(rf"{_QUOTED}|[{{}}]|%.*|[^\s,{{}}%]+")
# Other programs leave values with spaces or % signs unquoted, and only their commas separate values.
_FIELD = re.compile(rf"(?:^|,)\s*({_QUOTED}|[^,]*)\s*(?=,|$)")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_NAME_LIST = re.compile(rf"\{{((?:\s*(?:{_QUOTED})|[^}}])*+)\}}")
_NOT_PLAIN = re.compile(r"""[\s'"{}%]""")
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}

Lines = Iterator[tuple[int, str]]
Row = list[str | None]  # None is a missing value.


@dataclass(frozen=True)
class _Attribute:
    name: str
    kind: Literal["numeric", "nominal", "string", "date"]
    names: tuple[str, ...] = ()  # Of a nominal one.

    @cached_property
    def _name_set(self) -> frozenset[str]:
        return frozenset(self.names)

    @property
    def default(self) -> str:
        """What a sparse row means by leaving it out."""
        return self.names[0] if self.names else "0"

    def value(self, token: str) -> str | None:
        if token == "?":
            return None
        text = _unquoted(token)
        if not self.names or text in self._name_set:
            return text
        # Weka would refuse the rest. Those that can mean only one thing are read.
        tidied = tidy(text)
        if tidied is None:
            return None
        alike = {name for name in self.names if name_key(tidy(name) or name) == name_key(tidied)}
        if len(alike) != 1:
            raise ValueError(f"{self.name} does not declare this value: {unknown('value', text, self.names)}")
        return alike.pop()

    def cells(self, values: Sequence[str | None]) -> Cells:
        text = pa.array(values, pa.string())
        if self.kind == "numeric":
            return Cells(text, pc.if_else(pc.match_substring_regex(text, _NUMBER), text, None).cast(pa.float64()))
        return Cells(text, declared=self.names)


def arff_batches(lines: Iterator[str], source: str, lacking: Lacking, warnings: list[str]) -> Iterator[Batch]:
    stripped = enumerate(map(str.strip, lines), start=1)
    content = ((number, line) for number, line in stripped if line and not line.startswith("%"))
    attributes = _read_header(content, source)
    check_header(source, [attribute.name for attribute in attributes], lacking)
    for numbers, columns in transposed(_read_rows(content, attributes, source, warnings), len(attributes)):
        pairs = zip(attributes, columns, strict=True)
        yield Batch(numbers, {attribute.name: attribute.cells(values) for attribute, values in pairs if attribute.name})


def _read_header(lines: Lines, source: str) -> list[_Attribute]:
    attributes: list[_Attribute] = []
    for number, line in lines:
        if line.lower().startswith("@data"):
            return attributes
        if match := _ATTRIBUTE.match(line):
            try:
                attributes.append(_attribute(column_name(_unquoted(match[1])), match[2], lines))
            except ValueError as error:
                raise InputError(f"{source}, line {number}: {error}") from None
    raise InputError(f"{source}: this is not an ARFF file: it has no @data line")


def _attribute(name: str, declaration: str, following: Lines) -> _Attribute:
    kind = declaration.lower()
    if kind.startswith("{"):
        return _Attribute(name, "nominal", _declared_names(declaration, following))
    if kind.startswith("relational"):
        raise ValueError(f"{name} is a relational attribute, which holds a table in each row and cannot be read")
    if kind.startswith(("numeric", "real", "integer")):
        return _Attribute(name, "numeric")
    return _Attribute(name, "date" if kind.startswith("date") else "string")


def _declared_names(declaration: str, following: Lines) -> tuple[str, ...]:
    while not (match := _NAME_LIST.match(declaration)):
        _, line = next(following, (0, "@"))
        if line.startswith("@"):
            raise ValueError("the list of values has no closing brace")
        declaration += f" {line}"
    fields = [field for field in _fields(match[1]) if field]
    # Between commas, an unquoted name may hold spaces. Otherwise white space separates names, as it does for Weka.
    has_commas = "," in re.sub(_QUOTED, "", match[1])
    one_name_each = all(re.fullmatch(rf"{_QUOTED}|[^'\"].*", field) for field in fields)
    return tuple(map(_unquoted, fields if has_commas and one_name_each else _TOKEN.findall(match[1])))


def _read_rows(
    lines: Lines, attributes: list[_Attribute], source: str, warnings: list[str]
) -> Iterator[tuple[int, Row]]:
    warned = False
    for number, line in lines:
        try:
            row, weight = _row(line, attributes)
        except ValueError as error:
            raise InputError(f"{source}, line {number}: {error}") from None
        if weight != 1 and not warned:
            warned = True
            warnings.append(
                f"{source}: its instance weights are ignored, and every row counts once "
                f"(line {number} has the weight {weight:g})."
            )
        yield number, row


def _row(line: str, attributes: list[_Attribute]) -> tuple[Row, float]:
    """The values and the weight. A line that Weka cannot read is split at its commas alone."""
    try:
        tokens, weight = _tokens_and_weight(line)
        return (_sparse_row if line.startswith("{") else _dense_row)(tokens, attributes), weight
    except ValueError:
        fields = _fields(line)
        if line.startswith("{") or len(fields) != len(attributes) or _has_comment(line):
            raise
    return _dense_row(fields, attributes), 1


def _tokens_and_weight(line: str) -> tuple[list[str], float]:
    if not _NOT_PLAIN.search(line):
        return [token for token in line.split(",") if token], 1
    tokens = [token for token in _TOKEN.findall(line) if not token.startswith("%")]
    if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
        if not re.match(_NUMBER, tokens[-2]):
            raise ValueError(f"the weight {tokens[-2]!r} is not a number")
        return tokens[:-3], float(tokens[-2])
    return tokens, 1


def _has_comment(line: str) -> bool:
    """Whether a % starts a word, which that of an unquoted 50% does not."""
    return re.search(r"[\s,]%", re.sub(_QUOTED, "x", line)) is not None


def _fields(text: str) -> list[str]:
    return [field.strip() for field in _FIELD.findall(text)]


def _dense_row(tokens: list[str], attributes: list[_Attribute]) -> Row:
    if len(tokens) != len(attributes):
        for token in tokens:
            _unquoted(token)  # An open quote is the likelier cause, if there is one.
        raise ValueError(f"{len(tokens)} values for {len(attributes)} attributes")
    return [attribute.value(token) for attribute, token in zip(attributes, tokens, strict=True)]


def _sparse_row(tokens: list[str], attributes: list[_Attribute]) -> Row:
    if tokens[-1] != "}" or len(tokens) % 2:
        raise ValueError("a sparse row holds pairs of an index and a value between braces, as in {0 2.5, 3 yes}")
    row: Row = [attribute.default for attribute in attributes]
    given = set()
    for index, token in zip(tokens[1:-1:2], tokens[2:-1:2], strict=True):
        if not index.isdecimal() or int(index) >= len(attributes):
            raise ValueError(f"{index!r} is not the index of an attribute; they are 0 to {len(attributes) - 1}")
        position = int(index)
        if position in given:
            raise ValueError(f"the index {position} stands twice")
        given.add(position)
        row[position] = attributes[position].value(token)
    return row


def _unquoted(token: str) -> str:
    if not token.startswith(("'", '"')):
        return token
    if len(token) < 2 or token[-1] != token[0]:
        raise ValueError(f"the quote that opens {token[:30]} is never closed; close it, or remove it")
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])
