"""Video files or folders of frames: in class folders, as UCF-101 and HMDB51 have them, or with LMTD's labels."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import numpy as np

from ..config.settings import DatasetSettings
from . import lmtd, pictures
from .decoder import Clip, Decoder
from .entries import IMAGE_SUFFIXES, Entry
from .images import THREADS
from .label_files import by_label_files
from .labelling import Labelled, by_folder, groups_by_name, joined
from .source import Batch, Source

SUFFIXES = frozenset({".avi", ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".flv"})
_UCF = re.compile(r"(v_([A-Za-z]+)_g\d\d)_c\d\d")
_HMDB = r"(?i)(.*)_{label}_[a-z]_[a-z]{{2}}_np\d+_[a-z]{{2}}_[a-z]{{3}}_\d+"
_BATCH = 16
_END_BYTES = 2**16


def find(entries: Sequence[Entry], settings: DatasetSettings) -> Source | None:
    clips = clips_among(entries)
    if not clips:
        return None
    labelled = (
        lmtd.labelled(list(clips), entries)
        or by_label_files(list(clips), entries, settings)
        or _by_name(list(clips))
        or by_folder(list(clips), settings)
    )
    groups = joined(labelled.groups, sources(labelled))
    if settings.group_pattern and labelled.entries:
        groups = joined(groups, groups_by_name(labelled.entries, settings.group_pattern))
    chosen = [clips[entry] for entry in labelled.entries]

    def batches() -> Iterator[Batch]:
        with ExitStack() as stack:
            lanes = [
                (stack.enter_context(ThreadPoolExecutor(1)), stack.enter_context(closing(Decoder())))
                for _ in range(THREADS)
            ]
            for start in range(0, len(chosen), _BATCH):
                dealt = ((lanes[index % THREADS], clip) for index, clip in enumerate(chosen[start : start + _BATCH]))
                checks = [lane.submit(_check, decoder, clip) for (lane, decoder), clip in dealt]
                marks, problems = zip(*(check.result() for check in checks), strict=True)
                labels = [
                    () if problem else own for own, problem in zip(labelled.labels[start:], problems, strict=False)
                ]
                yield Batch(np.stack(marks), labels, list(filter(None, problems)))

    return Source(len(chosen), batches, groups, labelled.problems, {"clips": chosen})


def clips_among(entries: Sequence[Entry]) -> dict[Entry, list[Entry]]:
    return {entry: [entry] for entry in entries if entry.suffix in SUFFIXES} or _frame_folders(entries)


def _frame_folders(entries: Sequence[Entry]) -> dict[Entry, list[Entry]]:
    """Each folder of images is a clip, which stands here as a file of the folder's name."""
    folders = defaultdict(list)
    for entry in entries:
        if entry.suffix in IMAGE_SUFFIXES and len(entry.path.parts) > 1:
            folders[str(entry.path.parent)].append(entry)
    for frames in folders.values():  # frame2 comes before frame10.
        frames.sort(key=lambda frame: re.sub(r"\d+", lambda digits: digits[0].zfill(20), frame.name))
    return {frames[0]._replace(name=f"{name}.frames"): frames for name, frames in folders.items()}


def _by_name(clips: Sequence[Entry]) -> Labelled | None:
    """UCF-101 after `unrar e`, which leaves no class folders."""
    matches = [match for clip in clips if (match := _UCF.fullmatch(clip.path.stem))]
    if len(matches) < len(clips) or len({clip.path.parent for clip in clips}) > 1:
        return None
    return Labelled(list(clips), [(match[2].lower(),) for match in matches])


def sources(labelled: Labelled) -> list[str] | None:
    """The video that each clip was cut from, where names follow UCF-101's or HMDB51's scheme."""
    matches = [
        _UCF.fullmatch(entry.path.stem) or re.fullmatch(_HMDB.format(label=re.escape(labels[0])), entry.path.stem)
        for entry, labels in zip(labelled.entries, labelled.labels, strict=True)
    ]
    if not any(matches):
        return None
    return [
        match[1].casefold() if match else f"/{entry.name}"
        for match, entry in zip(matches, labelled.entries, strict=True)
    ]


def _check(decoder: Decoder, clip: Clip) -> tuple[np.ndarray, str | None]:
    """A mark of the clip's content, from its sizes and its two ends: LMTD's 90 GB are too many to read for it."""
    digest = hashlib.blake2b(repr([entry.size for entry in clip]).encode(), digest_size=16)
    try:
        decoder.check(clip)
    except pictures.Unreadable as problem:
        return np.zeros(16, np.uint8), str(problem)
    digest.update(clip[0].ends(_END_BYTES) + clip[-1].ends(_END_BYTES))
    return np.frombuffer(digest.digest(), np.uint8), None
