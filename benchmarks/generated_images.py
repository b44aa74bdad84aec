"""Made-up image datasets, which give the shipped policies more kinds of data to learn from than the real ones do."""

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw
from scipy.interpolate import make_interp_spline
from scipy.ndimage import gaussian_filter, shift

SIDE = 32
_CANVAS = 3 * SIDE  # Shapes are drawn large and scaled down, which smooths their edges.
Drawing = Callable[[np.random.Generator], np.ndarray]  # One image of a class, with values from 0 to 1.


def _placed(points: np.ndarray, disorder: float, rng: np.random.Generator) -> list[tuple[float, float]]:
    """Points around the origin, each moved a little, and then sheared, turned and shifted together."""
    moved = points + rng.normal(0, 0.05 * disorder, points.shape)
    moved = moved @ (np.eye(2) + rng.normal(0, 0.12 * disorder, (2, 2))) + rng.normal(0, 0.025 * disorder, 2)
    return [tuple(point) for point in _CANVAS * (moved + 0.5)]


def _drawn(draw: Callable[[ImageDraw.ImageDraw], None]) -> np.ndarray:
    canvas = Image.new("L", (_CANVAS, _CANVAS))
    draw(ImageDraw.Draw(canvas))
    return np.asarray(canvas.reduce(_CANVAS // SIDE))[..., None] / 255


def strokes(disorder: float, rng: np.random.Generator) -> Drawing:
    """A letter of a made-up script, which is written in two ways."""
    usual = rng.uniform(-0.3, 0.3, (5, 2))
    styles = [usual, usual + rng.normal(0, 0.07, usual.shape)]

    def drawing(rng: np.random.Generator) -> np.ndarray:
        knots = _placed(styles[rng.integers(2)], disorder, rng)
        curve = make_interp_spline(range(len(knots)), knots, k=2)(np.linspace(0, len(knots) - 1, 30))
        return _drawn(lambda pen: pen.line(curve.ravel().tolist(), 255, int(rng.integers(5, 12)), "curve"))

    return drawing


def silhouettes(disorder: float, rng: np.random.Generator) -> Drawing:
    """A filled shape, whose brightness and grain say nothing about its class."""
    angles = np.linspace(0, 2 * np.pi, 10, endpoint=False)
    radii = rng.uniform(0.15, 0.45, 6)[[0, 1, 2, 3, 4, 5, 4, 3, 2, 1]]
    corners = radii[:, None] * np.stack([np.sin(angles), np.cos(angles)], axis=1)

    def drawing(rng: np.random.Generator) -> np.ndarray:
        shape = _drawn(lambda pen: pen.polygon(_placed(corners, 0.7 * disorder, rng), 255))
        return shape * (rng.uniform(0.3, 0.9) + rng.normal(0, rng.uniform(0, 0.15), shape.shape))

    return drawing


def gratings(disorder: float, rng: np.random.Generator) -> Drawing:
    """Stripes of one direction, width and hue, in any phase."""
    angle, frequency, hue = rng.uniform(0, np.pi), rng.uniform(0.3, 1.0), rng.uniform(0.35, 0.65, 3)
    down, across = np.indices((SIDE, SIDE))

    def drawing(rng: np.random.Generator) -> np.ndarray:
        turned = angle + rng.normal(0, 0.2 * disorder)
        stripes = np.sin(frequency * (down * np.sin(turned) + across * np.cos(turned)) + rng.uniform(0, 2 * np.pi))
        return hue + rng.normal(0, 0.06 * disorder, 3) + 0.15 * stripes[..., None] + rng.normal(0, 0.1, (SIDE, SIDE, 3))

    return drawing


def scenes(disorder: float, rng: np.random.Generator) -> Drawing:
    """Patches of colour that are shifted about, under other patches that belong to no class."""

    def patches(rng: np.random.Generator) -> np.ndarray:
        return gaussian_filter(rng.normal(0, 1, (SIDE, SIDE, 3)), (3, 3, 0.6), mode="wrap")

    usual = patches(rng)

    def drawing(rng: np.random.Generator) -> np.ndarray:
        moved = shift(usual, [*rng.normal(0, 2 * disorder, 2), 0], order=0, mode="wrap")
        return 0.5 + 1.5 * (moved + 1.5 * disorder * patches(rng)) + rng.normal(0, 0.05)

    return drawing


KINDS = {kind.__name__: kind for kind in (strokes, silhouettes, gratings, scenes)}


def generate(kind: str, classes: int, images: int, disorder: float, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """The images of each class, as bytes."""
    drawings = [KINDS[kind](disorder, rng) for _ in range(classes)]
    drawn = (np.array([drawing(rng) for _ in range(images // classes)]) for drawing in drawings)
    return {f"class-{number}": (255 * each.clip(0, 1)).astype(np.uint8) for number, each in enumerate(drawn)}
