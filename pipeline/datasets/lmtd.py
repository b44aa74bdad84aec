"""LMTD-9's labels: up to three genres for each trailer, in the SQLite file that its makers publish."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import PurePosixPath

from ..common.errors import InputError
from ..config.settings import DatasetSettings, Part
from .entries import Entry
from .labelling import Labelled

GENRES = ("Action", "Adventure", "Comedy", "Crime", "Drama", "Horror", "Romance", "SciFi", "Thriller")
_SETS: dict[str, Part] = {"0": "train", "1": "validation", "2": "test"}


def labelled(clips: Sequence[Entry], others: Sequence[Entry], settings: DatasetSettings) -> Labelled | None:
    """A trailer is the file that `trailers.path` names, or else the one named by its id."""
    database = next((entry for entry in others if entry.path.name.lower() == "database.db"), None)
    if database is None:
        return None
    try:
        with closing(sqlite3.connect(":memory:")) as connection:
            connection.deserialize(database.read())
            genre_columns = ", ".join(f"is{genre}" for genre in GENRES)
            rows = connection.execute(f"select id, {genre_columns} from lmtd9_0").fetchall()
            paths = {_key(key): path for key, path in connection.execute("select id, path from trailers")}
            sets = connection.execute("select id, [set] from lmtd9_0").fetchall() if settings.split == "given" else []
    except (sqlite3.Error, MemoryError) as error:
        raise InputError(f"{database} is not LMTD's database of labels: {error}") from None
    by_name = {_key(clip.path.stem): clip for clip in clips}
    part_of = {key: _SETS[str(number)] for key, number in sets if str(number) in _SETS}
    found, parts, problems = {}, {}, []
    for key, *flags in rows:
        listed_name = PurePosixPath(paths.get(_key(key)) or "").stem
        clip = by_name.get(_key(listed_name)) or by_name.get(_key(key))
        genres = tuple(genre for genre, flag in zip(GENRES, flags, strict=True) if str(flag) in ("1", "1.0"))
        if clip and genres:
            found[clip] = genres
            if key in part_of:
                parts[clip] = part_of[key]
        else:
            problems.append(f"{database}: trailer {key} has no {'genre' if clip else 'video file'}")
    return Labelled(sorted(found), [found[clip] for clip in sorted(found)], problems=problems, parts=parts)


def _key(name: object) -> str:
    return str(name).lstrip("0")
