"""Turns entries of today's cache into what the first release would have left there."""

import json
from pathlib import Path

from safetensors.numpy import load_file, save_file

from onmar.pipeline.datasets.locate import split_reader_version

_OLD_KEYS = ("format", "fingerprint", "shape", "dtype", "classes", "problems")
_CHECKSUM_BYTES = 8


def as_first_release(prepared):
    folder = Path(prepared.folder)
    folder = folder.rename(folder.with_name(split_reader_version(folder)[0]))
    record = json.loads((folder / "dataset.json").read_text())
    (folder / "dataset.json").write_text(json.dumps({key: record[key] for key in _OLD_KEYS}, indent=1))
    for file in folder.glob("extracted-*/**/*.bin"):
        file.write_bytes(file.read_bytes()[:-_CHECKSUM_BYTES])
    for file in prepared.weights.values():
        save_file({name: tensor.copy() for name, tensor in load_file(file).items()}, file)
    return prepared._replace(folder=str(folder))
