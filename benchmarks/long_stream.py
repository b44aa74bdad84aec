"""A long stream through `StreamClassifier`.

The stream is synthetic. It has eight numbers and a category that is new in every row, and its rule changes every 5,000
rows. Each line covers the 20,000 rows up to that point.
The rule is linear, so the searches switch other learners off, and rows become quicker.
"""

import time
from pathlib import Path

import numpy as np
import psutil

from onmar.pipeline import StreamClassifier

from .harness import table

STRETCH = 20_000


def measure(scratch: Path) -> str:
    rng = np.random.default_rng(0)
    model = StreamClassifier()
    rows = []
    for start in range(0, 3 * STRETCH, STRETCH):
        slowest, began = 0.0, time.process_time()
        for index in range(start, start + STRETCH):
            if index % 5_000 == 0:
                rule = rng.normal(size=8)
            values = rng.normal(size=8)
            x = dict(enumerate(values.tolist())) | {"word": f"word {index}"}
            model.predict_one(x)
            before = time.process_time()
            model.learn_one(x, bool(values @ rule > 0))
            slowest = max(slowest, time.process_time() - before)
        each, memory = (time.process_time() - began) / STRETCH, psutil.Process().memory_info().rss
        rows.append([f"{start + STRETCH:,}", f"{1e6 * each:.0f} µs", f"{memory / 2**20:.0f} MB", f"{slowest:.2f} s"])
    return table(["rows", "time for a row", "memory of the process", "slowest `learn_one`"], rows)
