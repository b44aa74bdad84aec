"""Which part each image or clip is in, for `split = "given"`: by a label file, by official lists, or by its folder."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from ..common.errors import InputError
from ..common.formatting import count, name_key, some
from ..config.settings import Part
from .entries import READ_ERRORS, Entry
from .labelling import Labelled
from .parts import SPLIT_COLUMN, part_named

_UCF_LIST = re.compile(r"(train|test)list0?1\.txt", re.IGNORECASE)
_HMDB_LIST = re.compile(r".+_test_split1\.txt", re.IGNORECASE)
_ANY_LIST = re.compile(r"((train|test)list\d+|classInd|.+_test_split\d)\.txt", re.IGNORECASE)
_HMDB_FLAGS: dict[str, Part | None] = {"1": "train", "2": "test", "0": None}
_WHERE_FROM = f"train and test folders, or a column named {SPLIT_COLUMN} in a label file"
_LISTS = "UCF-101's trainlist01.txt and testlist01.txt, or HMDB51's files that end in _test_split1.txt"


def is_list(entry: Entry) -> bool:
    return bool(_ANY_LIST.fullmatch(entry.path.name))


def images_in_parts(labelled: Labelled) -> Labelled:
    return _in_parts(labelled, {}, _WHERE_FROM)


def clips_in_parts(labelled: Labelled, entries: Sequence[Entry], encoding: str) -> Labelled:
    listed: dict[str, Part | None] = {}
    for entry in entries:
        for name, part in _listed_in(entry, encoding):
            if listed.setdefault(name_key(name), part) != part:
                raise InputError(f"{entry} puts {name} in another part than an earlier line or list does")
    present = {name_key(entry.path.stem) for entry in labelled.entries}
    absent = [name for name, part in listed.items() if part and name not in present]
    if absent:
        warning = (
            f"the lists of the given split name {count(len(absent), 'clip')} that the dataset lacks, "
            f"so scores cannot be compared with published ones: {some(absent, 3)}."
        )
        labelled = replace(labelled, warnings=[*labelled.warnings, warning])
    return _in_parts(labelled, listed, f"{_WHERE_FROM}, or in the dataset's folder {_LISTS}")


def _listed_in(entry: Entry, encoding: str) -> Iterator[tuple[str, Part | None]]:
    """Each clip's name without its extension, and its part. HMDB51 uses some clips in no part."""
    ucf = _UCF_LIST.fullmatch(entry.path.name)
    if not (ucf or _HMDB_LIST.fullmatch(entry.path.name)):
        return
    try:
        lines = entry.read().decode(encoding).removeprefix("\ufeff").splitlines()
    except (*READ_ERRORS, UnicodeError) as error:
        raise InputError(f"{entry} cannot be read as {encoding.upper()} text: {error}") from None
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        path, *rest = line.split()
        name = PurePosixPath(path.replace("\\", "/")).stem
        if ucf:
            yield name, part_named(ucf[1])
        elif len(rest) == 1 and rest[0] in _HMDB_FLAGS:
            yield name, _HMDB_FLAGS[rest[0]]
        else:
            raise InputError(f"{entry}, line {number}: expected a clip's name and then 0, 1 or 2, not {line!r:.80}")


def _in_parts(labelled: Labelled, listed: dict[str, Part | None], where_from: str) -> Labelled:
    """Keeps the examples that have a part."""
    parts: dict[Entry, Part] = {}
    problems = list(labelled.problems)
    for entry, labels in zip(labelled.entries, labelled.labels, strict=True):
        name = name_key(entry.path.stem)
        part = labelled.parts.get(entry) or listed.get(name, _part_by_folder(entry, labels[0]))
        if part:
            parts[entry] = part
        elif name not in listed:
            problems.append(f"{entry} is in no part of the given split, or lies in the folders of two")
    for needed in ("train", "test"):
        if needed not in parts.values():
            found = f"no labelled example is in a {needed} part" if parts else "there are none"
            raise InputError(
                f'split = "given" needs the dataset\'s own parts, but {found}. They come from {where_from}'
            )
    kept = [row for row, entry in enumerate(labelled.entries) if entry in parts]
    return Labelled(
        entries=list(parts),
        labels=[labelled.labels[row] for row in kept],
        groups=[labelled.groups[row] for row in kept] if labelled.groups else None,
        problems=problems,
        warnings=labelled.warnings,
        parts=parts,
    )


def _part_by_folder(entry: Entry, label: str) -> Part | None:
    folders = list(entry.path.parts[:-1])
    if name_key(label).rpartition("/")[2] == "train" and folders and name_key(folders[-1]) == "train":
        folders.pop()  # The vehicle, as in CIFAR-100.
    named = {part for part in map(part_named, folders) if part}
    return named.pop() if len(named) == 1 else None
