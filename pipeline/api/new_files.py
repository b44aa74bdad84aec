"""New images or clips, read for a kept model in the way that its training data was read."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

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
from ..experiment.grid import Setup

INPUTS = ""  # Beside the names of the extracted arrays.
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
    extraction = None
    if dataset.weights and isinstance(setup.settings, BackboneSettings):
        extraction = Extraction(dataset, setup.settings, dataset.weights, np.zeros(0, int))
    with ExitStack() as stack:
        decoder = stack.enter_context(closing(Decoder(dataset.pixel_range)))
        if extraction:
            from ..backbones.extractor import Extractor  # Only some experiments need torch.

            extractor = stack.enter_context(Extractor(extraction))
        for files in found:
            example = {}
            try:
                if medium == "clips":
                    row = clips.digest_of(files, decoder)
                else:
                    row = example[INPUTS] = pictures.decode(files[0], dataset.inputs.shape[1:], dataset.pixel_range)
                if extraction:
                    pool = extractor.pool_of(files if medium == "clips" else row)
                    example |= extractor.describe(pool[None], list(dataset.extracted))
            except pictures.Unreadable as unreadable:
                complain(str(unreadable))
                continue
            known.look_up(str(files[0]), row)
            yield str(files[0]), example
    print_warnings(known.warnings(len(found), medium.removesuffix("s")))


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
