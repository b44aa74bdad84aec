"""TOML files typed by people: found by path or shipped name, validated once, refused with the key and the cause."""

import re
import tomllib
from collections.abc import Iterable
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from ..common.errors import InputError, unknown

MAX_BYTES = 1_000_000
_USUAL_MISTAKES = {
    r"^\s*```": "Remove the lines of backticks, which were copied with the text.",
    "[\u00a0\u2007\u202f\u200b]": "It holds a no-break or invisible space, as copied text may. Type its spaces again.",
    "[\u2018\u2019\u201c\u201d\u201e]": 'It holds curly quotes. Use straight ones, as in "name".',
    r'"[^"]*\\': "A backslash is special between double quotes. Use single quotes around it.",
    r"=\s*(True|False|TRUE|FALSE)\b": "Write true and false in lower case.",
    r"=\s*\d+,\d+\s*(#|$)": "Write a number with a decimal point, and without marks between thousands.",
    r"""^[^="']*=[\s\[]*(?!true\b|false\b)[A-Za-z~/]""": 'Text needs quotes around it, as in "name".',
}
ModelT = TypeVar("ModelT", bound=BaseModel)


class Table(BaseModel):
    """A table of a settings file."""

    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if isinstance(data, dict):
            strangers = [unknown("key", key, cls.model_fields) for key in data if key not in cls.model_fields]
            if strangers:
                raise ValueError("; ".join(strangers))
        return data


def fold_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def one_of(kind: str, options: Iterable[str]) -> BeforeValidator:
    """Accepts a name from `options` in any letter case."""

    def check(value: Any) -> Any:
        if isinstance(value, str) and fold_case(value) not in options:
            raise ValueError(unknown(kind, value, options))
        return fold_case(value)

    return BeforeValidator(check)


def distinct(values: list[str]) -> list[str]:
    for index, value in enumerate(values):
        if value in values[:index]:
            raise ValueError(f"{value!r} is listed twice")
    return values


def folder_name(name: str) -> str:
    """Parquet readers skip folders that start with "." or "_", and parse those with "="."""
    if not re.fullmatch(r"[^\W_][\w.-]{0,59}", name):
        raise ValueError(
            "a name starts with a letter or digit, holds only letters, digits, '-', '_' and '.', "
            "and is at most 60 characters long"
        )
    return name


Name = Annotated[str, BeforeValidator(fold_case)]


def shipped(package: str) -> dict[str, Path]:
    return {file.stem: file for file in Path(str(resources.files(package))).glob("*.toml")}


def locate(name_or_file: str, shipped_in: str, kind: str) -> Path:
    """A file at that path wins over a shipped file of that name."""
    path = Path(name_or_file).expanduser()
    if path.is_file():
        return path.absolute()
    known = shipped(shipped_in)
    if name_or_file.lower() in known:
        return known[name_or_file.lower()]
    if path.suffix or len(path.parts) > 1:
        raise InputError(f"{path}: no such {kind} file")
    raise InputError(unknown(kind, name_or_file, known))


def read(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: a settings file may hold at most {MAX_BYTES:,} bytes")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text, which TOML must be; save it as UTF-8") from None
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: this is not valid TOML: {error}{_faulty_line(text, str(error))}") from None


def _faulty_line(text: str, message: str) -> str:
    """The line that tomllib's message names, and the mistake in it if that is a usual one."""
    place = re.search(r"at line (\d+)", message)
    if not place:
        return ""
    line = text.split("\n")[int(place[1]) - 1]
    advice = [advice for pattern, advice in _USUAL_MISTAKES.items() if re.search(pattern, line)]
    return "\n  ".join(["", line[:200], *advice[:1]])


def validate(model: type[ModelT], data: Any, source: object) -> ModelT:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise InputError("\n".join(f"{source}: {_describe(problem)}" for problem in error.errors()[:10])) from None


def _describe(problem: Any) -> str:
    key = ".".join(str(part) for part in problem["loc"] if not isinstance(part, int) and part != "[key]")
    if problem["type"] == "value_error":
        cause = str(problem["ctx"]["error"])
    elif problem["type"] == "missing":
        cause = "this key is required"
    elif problem["type"] in ("model_type", "dict_type"):
        cause = f"should be a table, not {problem['input']!r:.60}"
    else:
        cause = f"{problem['msg'].removeprefix('Input ')}, not {problem['input']!r:.60}"
    needs_no_quotes = problem["type"] in ("int_type", "float_type", "bool_type") and isinstance(problem["input"], str)
    if needs_no_quotes and re.fullmatch(r"[-+]?[\d.]+|true|false", problem["input"]):
        cause += "; remove the quotes"
    return f"{key}: {cause}" if key else cause
