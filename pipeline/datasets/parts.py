"""The three parts of a split, and what each kind of split needs of a class."""

import re
from typing import NamedTuple

from ..common.errors import InputError
from ..config.settings import Part, Split

PARTS: tuple[Part, ...] = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = range(3)  # As the cache stores them.
USUAL_SHARES = (0.6, 0.2, 0.2)
SPLIT_COLUMN = "split"
PART_NAME = re.compile(
    r"(seg_)?(?P<part>train|training|test|testing|val|valid|validation)([ _-]?(set|data|images))?", re.IGNORECASE
)
_BY_FIRST_LETTERS: dict[str, Part] = {"tr": "train", "va": "validation", "te": "test"}


class Minimum(NamedTuple):
    examples: int
    groups: int


def class_minimum(split: Split) -> Minimum:
    """For a split that onmar draws. Three shares need one for each part, and one more so that fold 1 can be filled."""
    return Minimum(10, 6) if split == "folds" else Minimum(4, 4)


def part_named(name: str) -> Part | None:
    """Gives "validation" for "Val" or "valid_set"."""
    match = PART_NAME.fullmatch(name.strip())
    return _BY_FIRST_LETTERS.get(match["part"][:2].casefold()) if match else None


def part_in_column(value: str, where: str) -> Part:
    """`where` names the file and the line. "dev" counts only here, since a folder of that name may be a class."""
    part = "validation" if value.strip().lower() == "dev" else part_named(value)
    if part is None:
        found = repr(value) if value else "empty"
        raise InputError(f"{where}: {SPLIT_COLUMN} is {found}, and should be train, validation or test")
    return part
