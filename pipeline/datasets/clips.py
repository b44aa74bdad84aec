"""Video files or folders of frames: in class folders, as UCF-101 and HMDB51 have them, or with LMTD's labels."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import cycle

import numpy as np

from ..config.settings import DatasetSettings
from . import bit_depth, lmtd, pictures
from .decoder import Clip, Decoder, is_frame_folder
from .entries import IMAGE_SUFFIXES, Entry
from .given_parts import clips_in_parts, is_list
from .images import THREADS, gather_batch
from .label_files import by_label_files
from .labelling import Labelled, by_folder, groups_by_name, joined
from .left_out import left_out_warnings
from .source import Batch, PixelRange, Source

SUFFIXES = frozenset(
    {".avi", ".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".ogv", ".mpg", ".mpeg", ".wmv", ".flv", ".mxf"}
    | {".ts", ".mts", ".m2ts", ".m2t"}  # Transport streams, from camcorders and broadcasts.
)
_UCF = re.compile(r"(v_([A-Za-z]+)_g\d\d)_c\d\d")
_HMDB = r"(?i)(.*)_{label}_[a-z]_[a-z]{{2}}_np\d+_[a-z]{{2}}_[a-z]{{3}}_\d+"
_BATCH = 16
_END_BYTES = 2**16
_DIGEST_BYTES = 16


def find(entries: Sequence[Entry], settings: DatasetSettings) -> Source | None:
    clips = clips_among(entries)
    if not clips:
        return None
    labelled = (
        lmtd.labelled(list(clips), entries, settings)
        or by_label_files(list(clips), entries, settings)
        or _by_name(list(clips), settings)
        or by_folder(list(clips), settings)
    )
    if settings.split == "given":
        labelled = clips_in_parts(labelled, entries, settings.encoding)
        entries = [entry for entry in entries if not is_list(entry)]
    groups = joined(labelled.groups, sources(labelled))
    if settings.group_pattern and labelled.entries:
        groups = joined(groups, groups_by_name(labelled.entries, settings.group_pattern))
    chosen = [clips[entry] for entry in labelled.entries]
    depth = bit_depth.measure(deep_frames(chosen), THREADS)
    known_suffixes = SUFFIXES | IMAGE_SUFFIXES if any(map(is_frame_folder, chosen)) else SUFFIXES
    return Source(
        size=len(chosen),
        batches=lambda: _batches(chosen, labelled.labels, depth.pixel_range),
        groups=groups,
        problems=labelled.problems,
        about={"clips": chosen},
        warnings=[*labelled.warnings, *depth.warnings, *left_out_warnings(entries, labelled.entries, known_suffixes)],
        pixel_range=depth.pixel_range,
        parts=list(labelled.parts.values()),
    )


def _batches(clips: Sequence[Clip], labels: Sequence[Sequence[str]], pixel_range: PixelRange) -> Iterator[Batch]:
    """A clip's row in the cache is only a digest of it. Its frames are decoded when its features are extracted."""
    with ExitStack() as stack:
        workers = []  # A decoder dies with the thread that started it, so each has a thread of its own.
        for _ in range(THREADS):
            thread = stack.enter_context(ThreadPoolExecutor(1))
            workers.append((thread, stack.enter_context(closing(Decoder(pixel_range)))))
        for start in range(0, len(clips), _BATCH):
            assigned = zip(clips[start : start + _BATCH], cycle(workers))
            futures = [thread.submit(digest_of, clip, decoder) for clip, (thread, decoder) in assigned]
            yield gather_batch(futures, (_DIGEST_BYTES,), labels[start : start + _BATCH])


def digest_of(clip: Clip, decoder: Decoder) -> np.ndarray:
    """From the clip's sizes and its two ends, which is enough to tell clips apart."""
    was_misread = decoder.check(clip)
    digest = hashlib.blake2b(repr([entry.size for entry in clip]).encode(), digest_size=_DIGEST_BYTES)
    digest.update(clip[0].ends(_END_BYTES) + clip[-1].ends(_END_BYTES))
    if was_misread:  # So that cells run on its old frames are never mixed with new ones.
        digest.update(b"reader version 2")
    return np.frombuffer(digest.digest(), np.uint8)


def deep_frames(clips: Sequence[Clip]) -> list[Entry]:
    """The frames of those clips that are folders of images with more than 8 bits."""
    frames: list[Entry] = []
    for clip in filter(is_frame_folder, clips):
        header = pictures.read_header(clip[0])
        if header and header.is_deep:
            frames += clip
    return frames


def clips_among(entries: Sequence[Entry]) -> dict[Entry, list[Entry]]:
    videos = _without_outer_copies([entry for entry in entries if entry.suffix in SUFFIXES])
    return {video: [video] for video in videos} or _frame_folders(entries)


def _without_outer_copies(videos: Sequence[Entry]) -> list[Entry]:
    """The mirror of HMDB51 holds every clip twice: as golf/a.avi, and as golf/golf/a.avi."""
    present = {(video.path, video.size) for video in videos}
    return [
        video
        for video in videos
        if not video.path.parent.name
        or (video.path.parent / video.path.parent.name / video.path.name, video.size) not in present
    ]


def _frame_folders(entries: Sequence[Entry]) -> dict[Entry, list[Entry]]:
    """Each folder of images is a clip, which stands here as a file of the folder's name."""
    folders = defaultdict(list)
    for entry in entries:
        if entry.suffix in IMAGE_SUFFIXES and len(entry.path.parts) > 1:
            folders[str(entry.path.parent)].append(entry)
    for frames in folders.values():  # frame2 comes before frame10.
        frames.sort(key=lambda frame: re.sub(r"\d+", lambda digits: digits[0].zfill(20), frame.name))
    return {frames[0]._replace(name=f"{name}.frames"): frames for name, frames in folders.items()}


def _by_name(clips: Sequence[Entry], settings: DatasetSettings) -> Labelled | None:
    """UCF-101 after `unrar e`, which leaves no class folders."""
    if len({clip.path.parent for clip in clips}) > 1 or settings.split == "ordered":
        return None
    labels: list[tuple[str, ...]] = []
    for clip in clips:
        match = _UCF.fullmatch(clip.path.stem)
        if not match:
            return None
        labels.append((match[2].lower(),))
    return Labelled(list(clips), labels)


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
