"""Exports of format 1. They list no checksums, a CNN has only its program, and any other model holds its examples."""

import json
import logging
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

from ..backbones.weights import are_intact
from ..common.checksums import DamagedModel
from ..common.errors import InputError
from ..common.terminal import print_warnings
from ..engine.predictor import INPUTS, PROGRAM_FILE, Examples, Outputs, Predicts
from ..experiment.grid import Setup

# Later formats have these files too.
ARRAYS_FILE = "arrays.npz"
TABLE_FILES = ("columns.json", "column_details.json")
_AT_ONCE = 32


def verify(folder: Path, setup: Setup, backbone_files: Sequence[str], is_a_cnn: bool) -> None:
    """By what the files know of themselves."""
    for name in [ARRAYS_FILE, PROGRAM_FILE] if is_a_cnn else [ARRAYS_FILE]:
        _verify_archive(folder / name)
    for name in backbone_files:
        if not are_intact(folder / name):
            raise DamagedModel(folder / name)
    if setup.medium != "tables":
        return
    columns, details = (folder / name for name in TABLE_FILES)
    for path in [columns, details] if details.exists() else [columns]:
        try:
            json.loads(path.read_bytes())
        except (FileNotFoundError, ValueError) as error:
            raise DamagedModel(path, error) from None
    if setup.data.path and not details.exists():
        print_warnings(
            [
                f"{details} is missing. Unless onmar 0.1 read this model's table, the file was lost, and numbers and "
                "categories may be misread."
            ]
        )


def _verify_archive(path: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():
                raise DamagedModel(path)
    except (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise DamagedModel(path, error) from None


class Program(Predicts):
    def __init__(self, path: Path) -> None:
        import torch  # Only some models need it.

        logger = logging.getLogger("torch.export")  # It would print a traceback of its own.
        level = logger.level
        logger.setLevel(logging.ERROR)
        try:
            self._module = torch.export.load(path).module()
        except Exception:  # Its type differs between the versions of torch.
            raise InputError(
                f"{path} is intact, but torch {torch.__version__} cannot read it, as happens when another version "
                "wrote it. Use that version, or export the cell again: a new export works with any version"
            ) from None
        finally:
            logger.setLevel(level)

    def outputs(self, examples: Examples, probabilities: bool) -> Outputs:
        import torch

        chunks = torch.tensor(examples[INPUTS]).permute(0, 3, 1, 2).split(_AT_ONCE)
        with torch.no_grad():
            return Outputs.of(torch.cat([self._module(chunk / 255) for chunk in chunks]).numpy())
