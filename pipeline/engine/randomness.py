"""Random streams named by what they are for, so that no result depends on the order of work."""

import hashlib
import json

import numpy as np


def stream(*key: str | int) -> np.random.Generator:
    digest = hashlib.sha256(json.dumps(key).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest[:16]))


def seed_from(rng: np.random.Generator) -> int:
    """A seed for a library that takes no generator."""
    return int(rng.integers(2**31))
