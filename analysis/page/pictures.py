"""The report's figures as files. Drawing them is most of a report's time, so many are drawn on several cores."""

import io
import sys
from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure

from ...pipeline.common.helpers import helper_pool, signals_blocked
from ...pipeline.common.resources import available_cores
from ..figures.canvas import COLUMN_WIDTH, TEXT_WIDTH, Canvas
from ..figures.looks import Look
from .parts import Picture

_DPI = 200
_MOST_HELPERS = 4  # A login node is shared.
_PICTURES_PER_HELPER = 10  # Fewer would not repay its start.
_inherited: list[tuple[Picture, Mapping[str, Look]]] = []  # What the helpers were forked with.


def picture_files(pictures: Sequence[Picture], looks: Mapping[str, Look]) -> dict[str, bytes]:
    cores = min(available_cores(), _MOST_HELPERS, len(pictures) // _PICTURES_PER_HELPER)
    if cores > 1 and sys.platform == "linux":  # On macOS, system libraries may crash in a forked process.
        drawn = _drawn_by_helpers(pictures, looks, cores)
    else:
        drawn = [_files_of(picture, looks) for picture in pictures]
    return {name: content for files in drawn for name, content in files.items()}


def _drawn_by_helpers(pictures: Sequence[Picture], looks: Mapping[str, Look], cores: int) -> list[dict[str, bytes]]:
    _inherited[:] = [(picture, looks) for picture in pictures]
    helpers = helper_pool(cores)
    try:
        with signals_blocked():
            drawn = helpers.map(_help, range(len(pictures)))
        return list(drawn)
    finally:
        helpers.shutdown(cancel_futures=True)
        _inherited.clear()


def _help(index: int) -> dict[str, bytes]:
    return _files_of(*_inherited[index])


def _files_of(picture: Picture, looks: Mapping[str, Look]) -> dict[str, bytes]:
    """The narrow one has no title, since a paper gives it a caption."""

    def drawn(width: float, title: str) -> Figure:
        canvas = Canvas(width, looks, title)
        picture.draw(canvas)
        return canvas.finished()

    figure = drawn(TEXT_WIDTH, picture.title)
    files = {f"figures/{picture.name}.{kind}": _saved(figure, kind) for kind in ("png", "pdf")}
    if picture.is_main:
        files[f"figures/{picture.name}.column.pdf"] = _saved(drawn(COLUMN_WIDTH, ""), "pdf")
    return files


def _saved(figure: Figure, kind: str) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=kind, dpi=_DPI, metadata={"CreationDate": None} if kind == "pdf" else None)
    return file.getvalue()
