"""A shard of feature extraction as work. Its done marker is its files in the cache."""

import os
import time
from dataclasses import dataclass, field
from typing import ClassVar

from ...pipeline.backbones.extraction import Extraction
from ...pipeline.common.errors import InputError
from ...pipeline.common.resources import peak_memory
from ...pipeline.experiment.grid import EXTRACTION
from ...pipeline.experiment.problem import extraction_of
from .base import Estimate, Exists, Range, Work, Worker
from .pair import Pair


@dataclass(frozen=True)
class ShardWork(Work):
    noun: ClassVar[str] = "shard"
    pair: Pair = field(compare=False)
    pair_name: str
    number: int

    @property
    def name(self) -> str:
        return f"{self.kind}/run-{self.number:03d}"

    @property
    def group(self) -> str:
        return self.pair_name

    @property
    def kind(self) -> str:
        return f"{self.pair_name}/{EXTRACTION}"

    def is_done(self, exists: Exists = os.path.exists) -> bool:
        try:
            extraction = self.pair.extraction
        except InputError:
            return False  # `check_inputs` says what is wrong with the cache.
        return not (extraction and extraction.is_due(self.number))

    def modules(self) -> list[str]:
        return self.pair.modules()

    def check_inputs(self) -> None:
        self.pair.check_cache()

    def estimate(self, seconds: float) -> Estimate:
        from .calibration import as_timed  # Only a child process needs the scientific libraries.

        setup, caveat = as_timed(self.pair.setup)
        extraction = extraction_of(setup, self.pair.prepared)
        assert extraction
        taken = Range.exactly(_seconds_of_a_shard(extraction, self.number))
        return Estimate(taken, taken, peak_memory(), extraction.disk_bytes() // len(extraction.shards), caveat)

    def run(self, worker: Worker) -> None:
        from ...pipeline.backbones.extractor import extract_shards  # Only some experiments need torch.

        assert self.pair.extraction
        extract_shards(self.pair.extraction, [self.number])


def due_shards(pair: Pair) -> list[Work]:
    return [ShardWork(pair, pair.name, number) for number in pair.extraction.due()] if pair.extraction else []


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
