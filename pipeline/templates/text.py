"""Reading a template's text, which `str` writes: `Stacking(members=4){KNN(k=3), <Tree | SVM>; NaiveBayes}`."""

import re
from functools import lru_cache

from ..common.errors import InputError, unknown
from .grammar import KINDS, Role, Value
from .tree import MAX_DEPTH, Node, Template, Wildcard, checked

MAX_CHARACTERS = 20_000
_MAX_NESTING = 3 * MAX_DEPTH  # Wildcards and ClassifierModel nest too.
_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_TOKEN = re.compile(rf"{_NUMBER}|\w+|\S")
_SPELLINGS = {name.lower(): name for name in KINDS}


class BadTemplate(InputError, ValueError):
    """Also a ValueError, which is what scikit-learn's users expect of a bad parameter."""


@lru_cache(maxsize=4096)
def parse(text: str, role: Role = "classifier") -> Template:
    if len(text) > MAX_CHARACTERS:
        raise BadTemplate(f"a template may have {MAX_CHARACTERS:,} characters, and this one has {len(text):,}")
    reader = _Reader(text)
    try:
        template = reader.template(role, 0)
        reader.expect("")
        if template.role != role:
            raise ValueError(f"it is a {template.role}, and a {role} is needed")
    except ValueError as error:
        raise BadTemplate(f"template {text!r:.80}, at character {reader.position + 1}: {error}") from None
    return template


class _Reader:
    def __init__(self, text: str) -> None:
        self._left = [("", len(text)), *reversed([(match[0], match.start()) for match in _TOKEN.finditer(text)])]
        self.position = 0

    def _next(self) -> str:
        token, self.position = self._left.pop() if len(self._left) > 1 else self._left[0]
        return token

    def _accept(self, token: str) -> bool:
        return self._left[-1][0] == token and self._next() == token

    def expect(self, token: str) -> None:
        if (found := self._next()) != token:
            raise ValueError(
                f"expected {repr(token) if token else 'the end'}, not {repr(found) if found else 'the end'}"
            )

    def template(self, role: Role, nesting: int) -> Template:
        if nesting > _MAX_NESTING:
            raise ValueError(f"it is nested too deeply; the limit is {MAX_DEPTH} levels of ensembles")
        if self._accept("?"):
            return Wildcard(role)
        if self._accept("<"):
            options = self._list("|", role, nesting)
            self.expect(">")
            return Wildcard(role, options)
        if (word := self._next()).lower() not in _SPELLINGS:
            raise ValueError(unknown("model", word, KINDS) if word.isalpha() else "expected a model's name")
        name = _SPELLINGS[word.lower()]
        parameters = self._parameters(name)
        below = KINDS[name].below or role
        if not self._accept("{"):
            return Node(name, checked(name, parameters))
        if KINDS[name].weighted:
            weights, members = zip(*self._weighted(below, nesting), strict=True)
            self.expect("}")
            return Node(name, checked(name, parameters), members, weights=weights)
        children = self._list(",", below, nesting)
        judge = self.template(below, nesting + 1) if self._accept(";") else None
        self.expect("}")
        return Node(name, checked(name, parameters), children, judge)

    def _list(self, separator: str, role: Role, nesting: int) -> tuple[Template, ...]:
        found = [self.template(role, nesting + 1)]
        while self._accept(separator):
            found.append(self.template(role, nesting + 1))
        return tuple(found)

    def _weighted(self, role: Role, nesting: int) -> list[tuple[float, Template]]:
        found: list[tuple[float, Template]] = []
        while not found or self._accept(","):
            weight = 1.0
            if re.fullmatch(_NUMBER, self._left[-1][0]):
                weight = float(self._next())
                self.expect("*")
            found.append((weight, self.template(role, nesting + 1)))
        return found

    def _parameters(self, kind: str) -> dict[str, Value]:
        found: dict[str, Value] = {}
        if not self._accept("(") or self._accept(")"):
            return found
        while not found or self._accept(","):
            if (name := self._next().lower()) in found:
                raise ValueError(f"{name} is given twice")
            if name not in (known := KINDS[kind].parameters):
                raise ValueError(unknown(f"parameter of {kind}", name, known) if known else f"{kind} has no parameters")
            self.expect("=")
            value = self._next()
            found[name] = float(value) if re.fullmatch(_NUMBER, value) else value
        self.expect(")")
        return found
