"""New examples, found and read for a saved model in the way that its training data was read."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..backbones import BackboneSettings
from ..backbones.extraction import Extraction
from ..common.errors import InputError
from ..common.formatting import count, some
from ..common.terminal import print_warnings
from ..datasets import bit_depth, clips, pictures
from ..datasets.cache import Dataset, row_digest
from ..datasets.decoder import Decoder
from ..datasets.entries import IMAGE_SUFFIXES, Entry, list_entries
from ..datasets.images import THREADS
from ..datasets.left_out import describe_left_out
from ..datasets.splits import Fold
from ..engine.predictor import INPUTS
from ..experiment.grid import Setup
from ..tabular import is_table_file

Example = Mapping[str, np.ndarray]  # Its row of each array.
Seen = Mapping[str, np.ndarray]  # The digests of the examples in the train part and in the validation part.
_USES = {"train": "trained on", "validation": "chose its design on"}


def read_files(
    setup: Setup, dataset: Dataset, seen: Seen, paths: Sequence[Path], complain: Callable[[str], None]
) -> Iterator[tuple[str, Example]]:
    """Each example with its name. One that cannot be read is complained of, and left out."""
    medium = setup.medium
    found = _list_examples(paths, medium)
    candidates = clips.deep_frames(found) if medium == "clips" else [files[0] for files in found]
    print_warnings(bit_depth.misfit_warnings(candidates, dataset.pixel_range, THREADS))
    known = _SeenExamples(seen)
    with closing(Decoder(dataset.pixel_range)) as decoder, _extracting(setup, dataset) as extracted:
        for files in found:
            try:
                if medium == "clips":
                    row = clips.digest_of(files, decoder)
                    example = extracted(files)
                else:
                    row = pictures.decode(files[0], dataset.inputs.shape[1:], dataset.pixel_range)
                    example = {INPUTS: row, **extracted(row)}
            except pictures.Unreadable as unreadable:
                complain(str(unreadable))
                continue
            known.look_up(str(files[0]), row)
            yield str(files[0]), example
    print_warnings(known.warnings(len(found), medium.removesuffix("s")))


def read_pixels(setup: Setup, dataset: Dataset, given: Any) -> Iterator[Example]:
    """From an array of images or of clips, or a list of such arrays, which may differ in size."""
    is_clips = setup.medium == "clips"
    if not (isinstance(given, list | tuple | np.ndarray) and len(given)):
        raise InputError(f"the model takes {setup.medium}: give files, folders or a uint8 array that is not empty")
    with _extracting(setup, dataset) as extracted:
        for each in given:
            pixels = _with_channels(np.asarray(each), is_clips)
            if is_clips:
                yield extracted(pixels)
            else:
                image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
                row = pictures.fitted(image, dataset.inputs.shape[1:])
                yield {INPUTS: row, **extracted(row)}


def _with_channels(given: np.ndarray, is_clip: bool) -> np.ndarray:
    axes = ["frame"] * is_clip + ["row", "column"]
    pixels = given[..., None] if given.ndim == len(axes) else given
    if pixels.dtype != np.uint8 or pixels.ndim != len(axes) + 1 or pixels.shape[-1] not in (1, 3) or not pixels.size:
        raise InputError(
            f"each {'clip' if is_clip else 'image'} should be a uint8 array with the axes {', '.join(axes)} and "
            f"channel, and one is {given.dtype} of shape {given.shape}"
        )
    return pixels


@contextmanager
def _extracting(setup: Setup, dataset: Dataset) -> Iterator[Callable[[np.ndarray | list[Entry]], Example]]:
    """Gives the function from an image or a clip to its row of each extracted array."""
    if not (dataset.weights and isinstance(setup.settings, BackboneSettings)):
        yield lambda _: {}
        return
    from ..backbones.extractor import Extractor  # Only some experiments need torch.

    with Extractor(Extraction(dataset, setup.settings, dataset.weights, np.zeros(0, int))) as extractor:

        def extracted(example: np.ndarray | list[Entry]) -> Example:
            found = extractor.describe(extractor.pool_of(example)[None], list(dataset.extracted))
            stored = dataset.extracted.items()
            return {name: found[name].astype(array.dtype).reshape(array.shape[1:]) for name, array in stored}

        yield extracted


def list_tables(paths: Sequence[Path]) -> list[Path]:
    """A folder stands for the tables in it and below it."""
    tables = []
    for path in paths:
        if not path.is_dir():
            tables.append(path)
            continue
        entries = [entry for entry in list_entries(path) if not entry.path.name.startswith("~$")]  # Excel's locks.
        found = {entry: Path(entry.file) for entry in entries if is_table_file(entry.name) and entry.member is None}
        left_out = describe_left_out([entry for entry in entries if entry not in found and entry.member is None])
        if archives := list(dict.fromkeys(entry.file for entry in entries if entry.member)):
            left_out.append(f"left out {some(archives)}, since a table must be unpacked first")
        if not found:
            raise InputError("; ".join([f"{path} holds no tables", *left_out]))
        print_warnings(left_out)
        tables += found.values()
    return tables


def _list_examples(paths: Sequence[Path], medium: str) -> list[list[Entry]]:
    """Each example's files: one, or a clip's frames."""
    examples: list[list[Entry]] = []
    left_out = []
    for path in paths:
        entries = [entry._replace(name=f"given/{entry.name}") for entry in list_entries(path)]
        if medium == "clips":
            found = list(clips.clips_among(entries).values())
        else:
            found = [[entry] for entry in entries if entry.suffix in IMAGE_SUFFIXES]
        if not found:
            raise InputError("; ".join([f"{path} holds no {medium}", *describe_left_out(entries)]))
        used = {entry for files in found for entry in files}
        left_out += [entry for entry in entries if entry not in used]
        examples += found
    print_warnings(describe_left_out(left_out))
    return examples


def resizing(shape: Sequence[int]) -> list[str]:
    """What `pictures.decode` does to an image of 8 bits, as lines of Python for someone who has only Pillow."""
    height, width, channels = shape
    least, mode = 2 * max(height, width), "L" if channels == 1 else "RGB"
    return [
        f"image.draft(None, ({least}, {least}))",
        "image = ImageOps.exif_transpose(image)",
        "image = Image.alpha_composite(Image.new('RGBA', image.size, 'white'), image.convert('RGBA'))",
        f"image = ImageOps.fit(image.convert('{mode}'), ({width}, {height}), Image.Resampling.BILINEAR)",
    ]


def seen_in(fold: Fold) -> Seen:
    inputs = fold.dataset.inputs
    return {
        part: np.array([row_digest(inputs[row].tobytes()) for row in fold.rows[part]], "V8")
        for part in ("train", "validation")
    }


class _SeenExamples:
    """Recognises by their content the examples that a model has seen, on which it looks better than it is."""

    def __init__(self, seen: Seen) -> None:
        self._parts = {digest.tobytes(): part for part in ("validation", "train") for digest in seen[part]}
        self._names: dict[str, list[str]] = defaultdict(list)

    def look_up(self, name: str, row: np.ndarray) -> None:
        part = self._parts.get(row_digest(row.tobytes()))
        if part:
            self._names[part].append(name)

    def warnings(self, total: int, noun: str) -> list[str]:
        return [
            f"the model {use} {len(self._names[part]):,} of the {count(total, noun)}, so their predictions do not "
            f"show how well it does on new ones: {some(self._names[part], 3)}"
            for part, use in _USES.items()
            if self._names[part]
        ]
