"""The report's figures as files. Drawing them is most of a report's time, so many are drawn on several cores."""

import io
from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure

from ...pipeline.common.helpers import shared_out
from ..figures.canvas import COLUMN_WIDTH, TEXT_WIDTH, Canvas
from ..figures.looks import Look
from .parts import Picture

_DPI = 200
_PICTURES_PER_HELPER = 10  # Fewer would not repay its start.


def picture_files(pictures: Sequence[Picture], looks: Mapping[str, Look]) -> dict[str, bytes]:
    drawn = shared_out(lambda picture: _files_of(picture, looks), pictures, len(pictures) // _PICTURES_PER_HELPER)
    return {name: content for files in drawn for name, content in files.items()}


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
