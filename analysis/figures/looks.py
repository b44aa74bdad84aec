"""How each approach is drawn. Its marker and its dashes tell it apart where colour is lost."""

from collections.abc import Sequence
from typing import Any, NamedTuple

# Six of Okabe and Ito's colours. The other six were chosen to lie far from all the rest under each colour blindness.
COLOURS = (
    *("#000000", "#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9"),
    *("#771155", "#9977FF", "#BBBB66", "#222299", "#AACCCC", "#554422"),
)
Style = dict[str, Any]  # Arguments of `Axes.plot`.
_MARKERS = "os^DvX"
_DASHES = ((), (4, 1.5), (1, 1.2), (5, 1.2, 1, 1.2))


class Look(NamedTuple):
    colour: str
    marker: str
    hollow: bool
    dashes: tuple[float, ...]

    @property
    def as_point(self) -> Style:
        face = "white" if self.hollow else self.colour
        return {"color": self.colour, "marker": self.marker, "markerfacecolor": face, "linestyle": "none"}

    @property
    def as_line(self) -> Style:
        return self.as_point | {"linestyle": (0, self.dashes) if self.dashes else "solid"}


def looks_for(approaches: Sequence[str]) -> dict[str, Look]:
    """The first twelve differ in their markers alone. After them, the colours come round again with other markers."""
    looks = {}
    for index, name in enumerate(approaches):
        lap, place = divmod(index, len(COLOURS))
        hollow, shape = divmod((place + lap) % len(COLOURS), len(_MARKERS))
        looks[name] = Look(COLOURS[place], _MARKERS[shape], bool(hollow), _DASHES[(place + lap) % len(_DASHES)])
    return looks
