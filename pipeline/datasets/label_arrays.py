"""From the names that a reader found to the numbers that the cache keeps: classes, groups and parts."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..common.errors import InputError
from ..common.formatting import count, some
from ..config.settings import Part, Split
from .assignment import in_order
from .cache import LEFT_OUT
from .parts import PARTS, TEST, TRAIN, USUAL_SHARES, Minimum, class_minimum

Labels = Sequence[Sequence[str]]  # Each example's classes.


@dataclass(frozen=True)
class LabelArrays:
    classes: tuple[str, ...]
    arrays: dict[str, np.ndarray]  # By the name of the field of Dataset.
    problems: list[str]  # The classes that were left out.
    warnings: list[str]


def label_arrays(
    labels: Labels, numbers: np.ndarray | None, groups: Sequence[str] | None, given: Sequence[Part], split: Split
) -> LabelArrays:
    """`numbers` takes the place of the classes in regression. `given` has the source's own parts, if any."""
    usable = np.array([numbers is not None or bool(own) for own in labels])
    parts = _fixed_parts(usable, groups, given, split)
    warnings = list(_group_warnings(parts, groups, split)) if parts is not None and groups else []
    classes: tuple[str, ...] = ()
    left_out: dict[str, str] = {}
    if numbers is not None:
        arrays = {"labels": numbers}
    else:
        left_out = _small_classes(labels, groups, class_minimum(split)) if parts is None else _untrained(labels, parts)
        labels = [[label for label in own if label not in left_out] for own in labels]
        usable = np.array([bool(own) for own in labels])
        classes, rarest = _numbered_classes(labels, parts)
        arrays = {"labels": rarest}
    if groups:
        arrays["groups"] = _numbered_groups(groups, usable)
    if any(len(own) > 1 for own in labels):
        arrays["targets"] = np.array([[label in own for label in classes] for own in labels])
    if parts is not None:
        arrays["parts"] = parts
        warnings += _untested(labels, parts, classes)
    return LabelArrays(classes, arrays, list(left_out.values()), warnings)


def _fixed_parts(
    usable: np.ndarray, groups: Sequence[str] | None, given: Sequence[Part], split: Split
) -> np.ndarray | None:
    """None if each run draws its own."""
    if split not in ("given", "ordered"):
        return None
    parts = np.full(len(usable), LEFT_OUT)
    if split == "ordered":
        rows = np.flatnonzero(usable)
        parts[rows] = in_order(_numbered_groups(groups, usable)[rows] if groups else rows, USUAL_SHARES)
        if len(set(parts[rows])) < len(PARTS):
            units = "groups, or one of them is too large" if groups else "examples"
            raise InputError(f'split = "ordered" cannot fill three parts: it has too few {units}')
        return parts
    if not given:
        raise InputError('split = "given" needs a dataset that comes in parts, and this one does not')
    parts[usable] = np.array([PARTS.index(part) for part in given])[usable]
    for part in (TRAIN, TEST):
        if not np.any(parts == part):
            raise InputError(f'split = "given" needs a {PARTS[part]} part, and it has no labelled example of one')
    return parts


def _group_warnings(parts: np.ndarray, groups: Sequence[str], split: Split) -> Iterator[str]:
    if split == "ordered":
        in_rows = parts[parts != LEFT_OUT]
        late = int(np.count_nonzero(in_rows < np.maximum.accumulate(in_rows)))
        if late:
            yield (
                f'split = "ordered" keeps each group with its first example, and the groups overlap. So '
                f"{count(late, 'example')} for training or validation come after one of a later part."
            )
        return
    homes = defaultdict(set)
    for group, part in zip(groups, parts.tolist(), strict=True):
        if part != LEFT_OUT:
            homes[group].add(part)
    parted = [repr(group) for group, own in homes.items() if len(own) > 1]
    if parted:
        yield (
            f"the given split puts {count(len(parted), 'group')} in more than one part, "
            f"so scores may be better than on new groups: {some(parted)}."
        )


def _small_classes(labels: Labels, groups: Sequence[str] | None, minimum: Minimum) -> dict[str, str]:
    """The classes that cannot fill every split, each with a message that says why."""
    sizes = Counter(label for own in labels for label in own)
    memberships = {(label, group) for own, group in zip(labels, groups or (), strict=False) for label in own}
    group_counts = Counter(label for label, _ in memberships)
    messages = {}
    for label, size in sorted(sizes.items()):
        if size < minimum.examples:
            shortfall = f"{size} of {minimum.examples} examples"
        elif groups and group_counts[label] < minimum.groups:
            shortfall = f"{group_counts[label]} of {minimum.groups} groups"
        else:
            continue
        messages[label] = f"the class {label!r} is too small to split: it has {shortfall}"
    return messages


def _sizes_in(part: int, labels: Labels, parts: np.ndarray) -> Counter[str]:
    return Counter(label for row in np.flatnonzero(parts == part).tolist() for label in labels[row])


def _untrained(labels: Labels, parts: np.ndarray) -> dict[str, str]:
    """Only train decides which classes there are. Otherwise a test label could change the size of a model."""
    trained = _sizes_in(TRAIN, labels, parts)
    others = Counter(label for own in labels for label in own if label not in trained)
    return {
        label: f"the class {label!r} cannot be learned: it has {count(size, 'example')}, but none in the train part"
        for label, size in sorted(others.items())
    }


def _untested(labels: Labels, parts: np.ndarray, classes: Sequence[str]) -> list[str]:
    tested = _sizes_in(TEST, labels, parts)
    absent = [repr(label) for label in classes if label not in tested]
    return (
        [f"the test part has no example of {some(absent, 10)}, which no result says anything about."] if absent else []
    )


def _numbered_classes(labels: Labels, parts: np.ndarray | None) -> tuple[tuple[str, ...], np.ndarray]:
    """The classes, and the number of each example's rarest."""
    sizes = Counter(label for own in labels for label in own) if parts is None else _sizes_in(TRAIN, labels, parts)
    classes = tuple(sorted(sizes, key=lambda label: (label.casefold(), label)))
    numbers = {label: index for index, label in enumerate(classes)}
    return classes, np.array([numbers[min(own, key=sizes.__getitem__)] if own else LEFT_OUT for own in labels])


def _numbered_groups(groups: Sequence[str], usable: np.ndarray) -> np.ndarray:
    """By first use, so that renaming the groups changes nothing."""
    numbers: dict[str, int] = {}
    rows = zip(groups, usable, strict=True)
    return np.array([numbers.setdefault(group, len(numbers)) if used else LEFT_OUT for group, used in rows])
