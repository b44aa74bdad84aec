"""The checksums of a saved model. Its model.json lists those of its other files, and ends with its own."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .errors import InputError

RECORD_FILE = "model.json"
_OWN = "checksum"


class DamagedModel(InputError):
    def __init__(self, path: Path, why: object = "its checksum differs") -> None:
        fault = f"is damaged ({why})" if path.exists() else "is missing"
        super().__init__(f"{path} {fault}. Copy the model's folder again, or make the model again")


def checksum_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def verify(path: Path, checksum: str) -> None:
    if not path.is_file() or checksum_of(path) != checksum:
        raise DamagedModel(path)


def sealed(fields: Mapping[str, Any]) -> str:
    return json.dumps({**fields, _OWN: _of_fields(fields)}, indent=1) + "\n"


def read_record(folder: Path) -> dict[str, Any]:
    """Its fields, which `unsealed` then checks."""
    path = folder / RECORD_FILE
    if not path.is_file():
        lack = f"{path} is missing" if folder.is_dir() else "there is no such folder"
        raise InputError(f"{folder} holds no model from `onmar export` or `onmar templates fit`: {lack}")
    try:
        fields = json.loads(path.read_bytes())
    except ValueError as error:
        raise DamagedModel(path, error) from None
    if not isinstance(fields, dict):
        raise DamagedModel(path, "it is not onmar's")
    return fields


def unsealed(
    folder: Path, fields: Mapping[str, Any], format_key: str, newest: int, first_sealed: int
) -> dict[str, Any]:
    """Without the checksum. Formats before `first_sealed` have none."""
    path, number = folder / RECORD_FILE, fields.get(format_key)
    if not isinstance(number, int):
        raise DamagedModel(path, "it names no format, and may not be onmar's")
    if number > newest:
        raise InputError(f"{path} was written by a newer onmar")
    others = {key: value for key, value in fields.items() if key != _OWN}
    if (number >= first_sealed or _OWN in fields) and fields.get(_OWN) != _of_fields(others):
        raise DamagedModel(path, "its checksum differs; it must not be edited")
    return others


def _of_fields(fields: Mapping[str, Any]) -> str:
    """Of their values, so that other line ends or indents do not count."""
    return hashlib.sha256(json.dumps(fields).encode()).hexdigest()
