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
    if name_or_file.lower() in (known := shipped(shipped_in)):
        return known[name_or_file.lower()]
    if path.suffix or len(path.parts) > 1:
        raise InputError(f"{path}: no such {kind} file")
    raise InputError(unknown(kind, name_or_file, known))


def read(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: a settings file may hold at most {MAX_BYTES:,} bytes")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path}: this is not valid TOML: {error}") from None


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
    return f"{key}: {cause}" if key else cause
