"""A generous guess at the processor time and memory that preparing a dataset takes, from its files' sizes alone."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from ..config.settings import Medium
from .entries import IMAGE_SUFFIXES, Entry
from .named import Named

# A login node may allow as little as 15 core-minutes and 4 GB. The rest is left for the timing run and for error.
_LIGHT_SECONDS = 300
_LIGHT_MEGABYTES = 2000

_SECONDS_PER_MEGABYTE: dict[Medium, float] = {"images": 0.1, "clips": 0.02, "tables": 1.0}
_SECONDS_PER_FILE: dict[Medium, float] = {"images": 0.002, "clips": 0.03, "tables": 0.0}
_COMPRESSED = (".gz", ".tgz", ".parquet", ".pq", ".xlsx")
_COMPRESSION_RATIO = 5
_MEMORY_PER_BYTE = 4  # Of files that are read whole.
_MEGABYTES_PER_FILE = 0.002  # For its name, label and checksum.


class Workload(NamedTuple):
    seconds: float
    megabytes: float  # Of memory, at the peak.


def workload_of_files(entries: Sequence[Entry], medium: Medium) -> Workload:
    total = read_whole = 0.0
    for entry in entries:
        megabytes = entry.size / 1e6
        if entry.suffix in _COMPRESSED:
            megabytes *= _COMPRESSION_RATIO if medium == "tables" else 2
        total += megabytes
        if medium != "clips" and entry.suffix not in IMAGE_SUFFIXES:
            read_whole += megabytes
    seconds = total * _SECONDS_PER_MEGABYTE[medium] + len(entries) * _SECONDS_PER_FILE[medium]
    return Workload(seconds, read_whole * _MEMORY_PER_BYTE + len(entries) * _MEGABYTES_PER_FILE)


def workload_of_download(named: Named) -> Workload:
    """Before the files are here to be counted. Those that are large are read piece by piece."""
    return Workload(sum(file.megabytes for file in named.downloads) * _SECONDS_PER_MEGABYTE["images"], 0)


def is_heavy(workloads: Collection[Workload]) -> bool:
    """Datasets are prepared one after another, so their times add up and their memory does not."""
    seconds = sum(workload.seconds for workload in workloads)
    return seconds > _LIGHT_SECONDS or any(workload.megabytes > _LIGHT_MEGABYTES for workload in workloads)
