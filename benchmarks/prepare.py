"""`prepare` at ten times the images.

`onmar prepare` reads JPEG files of 348 by 348 pixels from class folders, and caches them at 64 by 64 pixels.
"""

import io
import os
from pathlib import Path

import numpy as np
from PIL import Image

from .harness import experiment, onmar, table

EXPERIMENT = 'datasets.own.path = "images"\napplications.cnn.datasets = ["own"]'


def measure(scratch: Path) -> str:
    photograph = io.BytesIO()
    runs = {}
    pixels = np.random.default_rng(0).integers(256, size=(58, 58, 3), dtype=np.uint8)
    Image.fromarray(pixels).resize((348, 348)).save(photograph, "JPEG")
    cache = os.environ.get("ONMAR_CACHE", "")
    os.environ["ONMAR_CACHE"] = str(scratch / "cache")
    for count in (3000, 30_000):
        for number in range(count):
            path = scratch / str(count) / "images" / f"class{number % 10}" / f"{number}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(photograph.getvalue())
        runs[count] = onmar("prepare", experiment(scratch / str(count), EXPERIMENT))
    os.environ["ONMAR_CACHE"] = cache
    return table(
        ["images", "cache", "wall time", "against 3,000", "peak memory"],
        (
            [
                *(f"{count:,}", f"{count * 64 * 64 * 3 / 2**20:.0f} MB", f"{ran.seconds:.1f} s"),
                *(f"{ran.seconds / runs[3000].seconds:.1f}x", f"{ran.peak_bytes / 2**20:.0f} MB"),
            ]
            for count, ran in runs.items()
        ),
    )
