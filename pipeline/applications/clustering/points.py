"""The images of one part in one feature space, with all that every candidate would otherwise work out again."""

from dataclasses import dataclass

import numpy as np

from .distances import DISTANCES

VOTES = 7
_CHUNK = 1000


@dataclass(frozen=True)
class Points:
    rows: np.ndarray  # point, coordinate
    columns: np.ndarray  # The transpose, contiguous.
    squares: np.ndarray  # Of the columns.
    scatter: np.ndarray  # The sum of the points' outer products.
    neighbours: dict[str, np.ndarray]  # By distance: each point's nearest voters, as train rows (vote, point).

    @classmethod
    def of(cls, rows: np.ndarray, voters: np.ndarray, voter_rows: np.ndarray) -> "Points":
        columns = np.ascontiguousarray(rows.T)
        neighbours = {}
        if len(voters):
            chunks = [_nearest(rows[start : start + _CHUNK], voter_rows) for start in range(0, len(rows), _CHUNK)]
            neighbours = {name: voters[np.concatenate([chunk[name] for chunk in chunks]).T] for name in DISTANCES}
        return cls(rows, columns, columns * columns, columns.astype(np.float64) @ rows, neighbours)


def _nearest(rows: np.ndarray, voter_rows: np.ndarray) -> dict[str, np.ndarray]:
    columns = np.ascontiguousarray(rows.T)
    found = {name: distance(voter_rows, columns) for name, distance in DISTANCES.items() if name != "mean"}
    found["mean"] = np.mean(list(found.values()), axis=0)
    return {name: _smallest(far, min(VOTES, len(voter_rows))) for name, far in found.items()}


def _smallest(far: np.ndarray, count: int) -> np.ndarray:
    """For each column, the rows of its smallest values.

    Floats of zero or more sort as their bits do. With each row's number in the last of those bits, a vectorised
    partition of integers does the work of argpartition, five times as fast.
    """
    low_bits = 2 ** len(far).bit_length() - 1
    keys = np.array(far.T, np.float32, order="C").view(np.int32)
    keys &= ~low_bits
    keys |= np.arange(len(far), dtype=np.int32)
    keys.partition(count - 1)
    return np.sort(keys[:, :count]) & low_bits
