"""Labels from CSV files that name each image."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from ..common.errors import InputError
from ..common.formatting import name_key, some
from ..config.settings import DatasetSettings
from ..tabular.delimited import NoHeader, Sheet, column_name, parse_sheet, read_sheet
from .entries import Entry
from .labelling import Labelled, one_spelling

_IMAGE_COLUMNS = ("path", "file_path", "filepath", "image_path", "filename", "file_name", "file", "image",
                  "image_name", "image_id", "isic_id", "img", "id", "name")  # fmt: skip
_LABEL_COLUMNS = ("label", "labels", "class", "class_name", "target", "category", "species")
_GROUP_COLUMNS = ("patient_id", "patient", "group", "group_id")


def by_label_files(images: Sequence[Entry], others: Sequence[Entry], settings: DatasetSettings) -> Labelled | None:
    """None if there is no label file. Images that no row names are left out, as unlabelled test sets must be."""
    if not (sheets := _sheets(others, settings)):
        return None
    index = defaultdict(list)
    for image in images:
        for key in {name_key(image.path.name), name_key(image.path.stem)}:
            index[key].append(image)
    found: dict[Entry, tuple[str, str, str]] = {}
    problems, grouped = [], False
    for source, sheet in sheets.items():
        names, labels, groups = _columns(source, sheet, settings)
        if settings.labels is None and not any(_named(name, index) for name in names):
            continue  # A table of something else, such as the classes.
        grouped |= any(groups)
        for line, name, label, group in zip(sheet.lines, names, labels, groups, strict=True):
            where, matches = f"{source}, line {line}", _named(name, index)
            label = re.sub(r"^(\d+)[.,]0+$", r"\1", label)
            if len(matches) != 1:
                problems.append(f"{where}: {name!r} names {some(matches, 2) if matches else 'no image'}")
            elif not label:
                problems.append(f"{where}: {name!r} has no label")
            else:
                before = found.get(matches[0], (label, group, where))
                if name_key(before[0]) != name_key(label):
                    raise InputError(f"{name!r} is {before[0]!r} in {before[2]}, and {label!r} in {where}")
                found[matches[0]] = label, group or before[1], where
    if not found and not problems:
        return None
    entries, spelling = sorted(found), one_spelling(label for label, _, _ in found.values())
    return Labelled(
        entries,
        [(spelling[found[entry][0]],) for entry in entries],
        [name_key(found[entry][1]) or f"/{entry.name}" for entry in entries] if grouped else None,
        problems,
    )


def _wanted(settings: DatasetSettings) -> dict[str, Sequence[str]]:
    given = {"image_column": _IMAGE_COLUMNS, "label_column": _LABEL_COLUMNS, "group_column": _GROUP_COLUMNS}
    return {key: [column_name(name)] if (name := getattr(settings, key)) else usual for key, usual in given.items()}


def _sheets(others: Sequence[Entry], settings: DatasetSettings) -> dict[str, Sheet]:
    def lacking(header: Collection[str]) -> list[str]:
        return [
            f"{' or '.join(names)} ({key})"
            for key, names in _wanted(settings).items()
            if not set(names) & set(header) and (key != "group_column" or settings.group_column)
        ]

    if settings.labels is not None:
        if not Path(settings.labels).is_file():
            raise InputError(f"labels: {settings.labels} is not a file")
        return {settings.labels: read_sheet(Path(settings.labels), lacking)}
    sheets, complaints = {}, []
    for entry in others:
        # Kaggle's sample submission looks like a label file, and calls every image benign.
        if entry.suffix in (".csv", ".tsv") and "submission" not in entry.path.name.lower():
            try:
                sheets[str(entry)] = parse_sheet(entry.read(), str(entry), lacking)
            except NoHeader as error:
                complaints.append(str(error))
    if not sheets and (settings.image_column or settings.label_column or settings.group_column):
        raise InputError("\n".join(complaints) or "a column is named, but there is no CSV file; name one with `labels`")
    return sheets


def _columns(source: str, sheet: Sheet, settings: DatasetSettings) -> tuple[list[str], list[str], list[str]]:
    present = {key: [name for name in names if name in sheet.columns] for key, names in _wanted(settings).items()}
    if len(present["label_column"]) > 1:
        raise InputError(f"{source}: the label could be {' or '.join(present['label_column'])}; set label_column")
    names, labels, groups = (
        sheet.columns[found[0]] if found else [""] * len(sheet.lines) for found in present.values()
    )
    return names, labels, groups


def _named(name: str, index: dict[str, list[Entry]]) -> list[Entry]:
    """The images of that name, with or without its extension, whose folders agree with the most of those it gives."""
    *folders, last = name_key(name).replace("\\", "/").split("/")
    matches = index.get(last, [])
    for depth in range(1, len(folders) + 1):
        closer = [image for image in matches if name_key(image.name).split("/")[-1 - depth : -1] == folders[-depth:]]
        matches = closer or matches
    return matches
