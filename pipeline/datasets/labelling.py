"""Which class and group each file belongs to, by the folder that holds it and by its name."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ..common.errors import InputError
from ..common.formatting import name_key, some
from ..config.settings import DatasetSettings
from .entries import Entry

_SPLIT = re.compile(
    r"(seg_)?(train|training|test|testing|val|valid|validation)([ _-]?(set|data|images))?", re.IGNORECASE
)


@dataclass(frozen=True)
class Labelled:
    entries: list[Entry]
    labels: list[tuple[str, ...]]
    groups: list[str] | None = None
    problems: list[str] = field(default_factory=list)


def one_spelling(names: Iterable[str]) -> dict[str, str]:
    """Names that differ only in letter case are one name, spelled as the first of them in the alphabet."""
    first: dict[str, str] = {}
    return {name: first.setdefault(name_key(name), name) for name in sorted(set(names))}


def by_folder(entries: Sequence[Entry], settings: DatasetSettings) -> Labelled:
    """The class is the folder that holds a file. Levels such as train/ and test/ do not count: onmar splits anew."""
    homes = {entry: entry.path.parts[:-1] for entry in entries}
    meaningful = _without_splits(set(homes.values()))
    placed = {entry: meaningful[home] for entry, home in homes.items()}
    depth, folders = settings.class_depth or 1, {tuple(parts) for parts in placed.values()}
    # A folder that holds classes is not one itself, and what lies in it has no label.
    upper = {parts[:end] for parts in folders for end in range(len(parts))} | {()}
    names = {entry: "/".join(parts[-depth:]) for entry, parts in placed.items() if tuple(parts) not in upper}
    if settings.class_depth is None:
        _check_unambiguous(folders - upper)
    spelling = one_spelling(names.values())
    return Labelled(
        list(names),
        [(spelling[name],) for name in names.values()],
        problems=[f"{entry} lies in no class's folder" for entry in entries if entry not in names],
    )


def _without_splits(homes: set[tuple[str, ...]]) -> dict[tuple[str, ...], list[str]]:
    """Beside other classes, "train" is the vehicle, as in CIFAR-100."""
    of_classes = {home[:-1] for home in homes if home and not _SPLIT.fullmatch(home[-1])}
    found = {home: [part for part in home if not _SPLIT.fullmatch(part)] for home in homes}
    for home in homes:
        if home and home[-1].lower() == "train" and home[:-1] in of_classes:
            found[home].append(home[-1])
    return found


def _check_unambiguous(folders: set[tuple[str, ...]]) -> None:
    homes = defaultdict(set)
    for parts in folders:
        homes[parts[-1].casefold()].add("/".join(parts).casefold())
    if twice := next((sorted(paths) for _, paths in sorted(homes.items()) if len(paths) > 1), None):
        raise InputError(
            f"{some(twice)} may be one class or several. Set class_depth = 1 if they are one, "
            "or class_depth = 2 if the folder above is part of the class"
        )


def groups_by_name(entries: Sequence[Entry], pattern: str) -> list[str]:
    """What the pattern's first brackets find in the name, less its extension. Failing that, the name itself."""
    stems = [entry.path.stem for entry in entries]
    matches = [re.search(pattern, stem) for stem in stems]
    if not any(matches):
        raise InputError(f"group_pattern {pattern!r} matches no file's name, such as {some(stems, 2)}")
    return [
        ((match[min(1, match.re.groups)] if match else None) or stem).casefold()
        for match, stem in zip(matches, stems, strict=True)
    ]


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
        if (kept := find((0, one))) != (gone := find((1, other))):
            leader[max(kept, gone)] = min(kept, gone)
    return [find((0, one))[1] for one in first]
