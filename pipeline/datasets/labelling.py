"""Which class and group each file belongs to, by the folder that holds it and by its name."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..common.errors import InputError
from ..common.formatting import name_key, some
from ..config.settings import DatasetSettings, Part
from .entries import Entry
from .parts import PART_NAME

FolderPath = tuple[str, ...]


@dataclass(frozen=True)
class Labelled:
    entries: list[Entry]
    labels: list[tuple[str, ...]]
    groups: list[str] | None = None
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    parts: dict[Entry, Part] = field(default_factory=dict)  # For a given split.


def by_folder(entries: Sequence[Entry], settings: DatasetSettings) -> Labelled:
    """The class is the folder that holds a file. Levels such as train/ and test/ do not count."""
    if settings.split == "ordered":
        raise InputError(
            'split = "ordered" needs rows, and class folders have no order. List the files in a label file'
        )
    homes = {entry: entry.path.parts[:-1] for entry in entries}
    paths = _without_splits(set(homes.values()))
    keys = _folder_keys(set(homes.values()))
    # A folder that holds classes is not one itself, and what lies in it has no label.
    upper_paths = {path[:end] for path in paths.values() for end in range(len(path))} | {()}
    class_paths = {home: path for home, path in paths.items() if path not in upper_paths}
    if settings.class_depth is None:
        _check_unambiguous(set(class_paths.values()), keys)

    depth = settings.class_depth or 1
    class_keys = {home: tuple(keys[part] for part in path[-depth:]) for home, path in class_paths.items()}
    spellings = defaultdict(set)
    for home, path in class_paths.items():
        spellings[class_keys[home]].add("/".join(path[-depth:]))
    labelled = [entry for entry in entries if homes[entry] in class_paths]
    return Labelled(
        labelled,
        [(min(spellings[class_keys[homes[entry]]]),) for entry in labelled],
        problems=[f"{entry} lies in no class's folder" for entry in entries if homes[entry] not in class_paths],
        warnings=[
            f"the folders {some(sorted(names))} are taken for one class, since they differ only in letter case "
            "and do not lie side by side"
            for _, names in sorted(spellings.items())
            if len({unicodedata.normalize("NFC", name) for name in names}) > 1
        ],
    )


def _folder_keys(homes: set[FolderPath]) -> dict[str, str]:
    """By folder name. Names with one key mean the same.

    train/Cat and test/cat do. But where AA and Aa lie side by side, someone made two folders on purpose.
    """
    siblings = defaultdict(set)
    for home in homes:
        for level, name in enumerate(home):
            siblings[home[:level], name_key(name)].add(unicodedata.normalize("NFC", name))
    case_matters = {key for (_, key), names in siblings.items() if len(names) > 1}
    return {
        name: unicodedata.normalize("NFC", name) if name_key(name) in case_matters else name_key(name)
        for home in homes
        for name in home
    }


def _without_splits(homes: set[FolderPath]) -> dict[FolderPath, FolderPath]:
    """Beside other classes, "train" is the vehicle, as in CIFAR-100."""
    parents_of_classes = {home[:-1] for home in homes if home and not PART_NAME.fullmatch(home[-1])}
    paths = {}
    for home in homes:
        paths[home] = tuple(name for name in home if not PART_NAME.fullmatch(name))
        if home and home[-1].lower() == "train" and home[:-1] in parents_of_classes:
            paths[home] += (home[-1],)
    return paths


def _check_unambiguous(paths: set[FolderPath], keys: dict[str, str]) -> None:
    places = defaultdict(set)
    for path in paths:
        places[keys[path[-1]]].add("/".join(keys[name] for name in path))
    for _, namesakes in sorted(places.items()):
        if len(namesakes) > 1:
            raise InputError(
                f"{some(sorted(namesakes))} may be one class or several. Set class_depth = 1 if they are one, "
                "or class_depth = 2 if the folder above is part of the class"
            )


def groups_by_name(entries: Sequence[Entry], pattern: str) -> list[str]:
    """What the pattern's first brackets find in the name, less its extension. Failing that, the name itself."""
    stems = [entry.path.stem for entry in entries]
    matches = [re.search(pattern, stem) for stem in stems]
    if not any(matches):
        raise InputError(f"group_pattern {pattern!r} matches no file's name, such as {some(stems, 2)}")
    groups = []
    for match, stem in zip(matches, stems, strict=True):
        found = match[1 if match.re.groups else 0] if match else None
        groups.append((found or stem).casefold())
    return groups


def joined(first: list[str] | None, second: list[str] | None) -> list[str] | None:
    """Examples are together if either grouping says so."""
    if first is None or second is None:
        return first or second
    leader: dict[tuple[int, str], tuple[int, str]] = {}

    def find(key: tuple[int, str]) -> tuple[int, str]:
        while key in leader:
            key = leader[key]
        return key

    for one, other in zip(first, second, strict=True):
        roots = find((0, one)), find((1, other))
        if roots[0] != roots[1]:
            leader[max(roots)] = min(roots)
    return [find((0, one))[1] for one in first]
