"""A shard of feature extraction as work. Its done marker is its files in the cache."""

import hashlib
import json
import os
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

from ...pipeline.backbones import BackboneSettings
from ...pipeline.backbones.extraction import Extraction, combined
from ...pipeline.common.errors import InputError
from ...pipeline.common.resources import peak_memory
from ...pipeline.experiment.grid import EXTRACTION, Setup
from ...pipeline.experiment.problem import extraction_of
from ...pipeline.storage.preparation import inputs_of
from .base import Estimate, Exists, Range, Work, Worker
from .pair import Pair


@dataclass(frozen=True, eq=False)
class Features:
    """All that a pair and its variants extract from the same frames at the same size, so that none is repeated."""

    kind: str
    group: str
    pairs: tuple[Pair, ...]

    @cached_property
    def extractions(self) -> list[Extraction]:
        return combined([pair.extraction for pair in self.pairs if pair.extraction])

    def due(self) -> list[Work]:
        numbers = {number for extraction in self.extractions for number in extraction.due()}
        return [ShardWork(self, self.kind, number) for number in sorted(numbers)]

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker maps the data for itself, and is not sent a copy."""
        return Features, (self.kind, self.group, self.pairs)


def features_of(pairs: Iterable[Pair]) -> dict[str, Features]:
    """Of the Pairs of one application on one dataset, by their `frames_label`."""
    alike = defaultdict(list)
    for pair in pairs:
        if pair.extracts:
            alike[frames_label(pair.setup)].append(pair)
    found = {}
    for label, theirs in alike.items():
        name = theirs[0].setup.pair
        if [pair.name for pair in theirs] == [name]:
            found[label] = Features(f"{name}/{EXTRACTION}", name, tuple(theirs))
        else:  # A variant that is added later may need more, which a task that has started knows nothing of.
            wanted = sorted({json.dumps([inputs_of(pair.setup), pair.prepared]) for pair in theirs})
            kind = f"{name}/{EXTRACTION}@{label}@{hashlib.sha256(str(wanted).encode()).hexdigest()[:6]}"
            found[label] = Features(kind, kind, tuple(theirs))
    return found


def frames_label(setup: Setup) -> str:
    assert isinstance(setup.settings, BackboneSettings)
    return f"{setup.settings.frames_per_clip() or 1}x{setup.settings.input_size}"


@dataclass(frozen=True)
class ShardWork(Work):
    noun: ClassVar[str] = "shard"
    features: Features = field(compare=False)
    named_as: str  # Its kind. In a claim, that may be from before variants were added.
    number: int

    @property
    def name(self) -> str:
        return f"{self.kind}/run-{self.number:03d}"

    @property
    def group(self) -> str:
        return self.features.group

    @property
    def kind(self) -> str:
        return self.named_as

    def is_done(self, exists: Exists = os.path.exists) -> bool:
        try:
            extractions = self.features.extractions
        except InputError:
            return False  # `check_inputs` says what is wrong with the cache.
        return not any(extraction.is_due(self.number) for extraction in extractions)

    def modules(self) -> list[str]:
        return self.features.pairs[0].modules()

    def check_inputs(self) -> None:
        for pair in self.features.pairs:
            pair.check_cache()

    def estimate(self, seconds: float) -> Estimate:
        from .calibration import as_timed  # Only a child process needs the scientific libraries.

        timed = [as_timed(pair.setup) for pair in self.features.pairs]
        each = [
            extraction_of(setup, pair.prepared) for (setup, _), pair in zip(timed, self.features.pairs, strict=True)
        ]
        extractions = combined([extraction for extraction in each if extraction])
        taken = Range.exactly(sum(_seconds_of_a_shard(extraction, self.number) for extraction in extractions))
        disk = sum(extraction.disk_bytes() // len(extraction.shards) for extraction in extractions)
        return Estimate(taken, taken, peak_memory(), disk, max(caveat for _, caveat in timed))

    def run(self, worker: Worker) -> None:
        from ...pipeline.backbones.extractor import extract_shards  # Only some experiments need torch.

        for extraction in self.features.extractions:
            extract_shards(extraction, [self.number])


def _seconds_of_a_shard(extraction: Extraction, shard: int) -> float:
    """From one clip, or a few images."""
    from ...pipeline.backbones.extractor import Extractor

    rows = extraction.shards[shard][: 1 if extraction.frames else 8]
    arrays = extraction.lacking(shard)
    with Extractor(extraction) as extractor:
        start = time.monotonic()
        extractor.extract(rows, [])
        for name in set(arrays) & set(extraction.weights):
            extractor.backbone(name)
        loaded = time.monotonic()
        extractor.extract(rows, arrays)
    return loaded - start + (time.monotonic() - loaded) * len(extraction.shards[0]) / len(rows)
