"""A policy's folder: `policy.json`, and boosted trees in XGBoost's own format. Nothing in it can run code."""

import gzip
import hashlib
import json
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError

from ..common import atomic
from ..common.errors import InputError
from .relatives import Likeness
from .vocabulary import Vocabulary

FORMAT = 1
SHIPPED = Path(__file__).with_name("shipped")
_INDEX = "policy.json"


class Source(BaseModel):
    """A dataset that a policy learned from."""

    name: str
    evaluations: int
    # When its family is left out: how often the better of two candidates from one state is ranked first.
    concordance: float | None
    example_hashes: str
    class_hashes: str

    @classmethod
    def of(cls, likeness: Likeness, evaluations: int, concordance: float | None) -> "Source":
        return cls(
            name=likeness.name,
            evaluations=evaluations,
            concordance=concordance,
            example_hashes=likeness.examples.tobytes().hex(" ", 32),
            class_hashes=likeness.classes.tobytes().hex(" ", 32),
        )

    def likeness(self) -> Likeness:
        examples, classes = (bytes.fromhex(text) for text in (self.example_hashes, self.class_hashes))
        return Likeness(self.name, *(np.frombuffer(each, np.uint8).reshape(-1, 32) for each in (examples, classes)))


class Family(BaseModel):
    """Related datasets, which are left out together."""

    sources: list[Source]
    model_without: str | None  # The digest of the trees that never saw them. None if nothing else was learned from.


class Policy(BaseModel):
    """For one design space."""

    space: str  # As `Setup.space_name` gives it.
    genes: dict[str, str | None] | None  # Of a user's application: each gene's options, where they never differed.
    values: dict[str, list[Any]]
    numeric: list[str]
    facts: list[str]
    families: list[Family]
    model: str  # The digest of the trees that learned from all families.

    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.values, frozenset(self.numeric))


class _Index(BaseModel):
    format: int
    policies: list[Policy]
    checksum: str


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]


def write_policies(folder: Path, policies: Sequence[Policy], models: Mapping[str, bytes]) -> None:
    """`models` are by their digests. The folder appears whole or not at all."""
    index = _Index(format=FORMAT, policies=list(policies), checksum=_checksum([each.model_dump() for each in policies]))
    text = json.dumps(index.model_dump(), indent=1) + "\n"
    with atomic.writing_folder(folder) as draft:
        for name, trees in models.items():
            with atomic.writing(_model_file(draft, name)) as file:
                file.write(gzip.compress(trees, mtime=0))
        atomic.write_text(draft / _INDEX, text)
    if not (folder / _INDEX).is_file() or (folder / _INDEX).read_text() != text:
        raise InputError(f"something else was written to {folder} meanwhile; choose another --out folder")


def read_policies(folder: Path) -> list[Policy]:
    path = folder / _INDEX
    if not path.is_file():
        raise InputError(f"{folder} holds no policy: it has no {_INDEX}. `onmar learn DIR --out {folder}` writes one")
    try:
        record = json.loads(path.read_bytes())
        if record["format"] > FORMAT:
            raise InputError(f"{path} has format {record['format']}, which needs a newer onmar")
        if record["checksum"] != _checksum(record["policies"]):
            raise ValueError("its checksum does not match")
        return _Index.model_validate(record).policies
    except (ValidationError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error}); learn the policy again") from None


def read_model(folder: Path, name: str) -> bytes:
    path = _model_file(folder, name)
    try:
        trees = gzip.decompress(path.read_bytes())
    except FileNotFoundError:
        raise InputError(f"{path} is missing; put the policy back, or learn it again") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        trees = b""
    if digest(trees) != name:
        raise InputError(f"{path} is damaged; learn the policy again")
    return trees


def _model_file(folder: Path, name: str) -> Path:
    return folder / f"{name}.ubj.gz"


def _checksum(policies: list[dict[str, Any]]) -> str:
    return digest(json.dumps(policies).encode())
