"""A portfolio lists the templates that a search tries first. It is learned from their predictions on other tables."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import resources

import numpy as np

from .grammar import Role
from .text import parse
from .tree import Template

MANY_ROWS = 2000
_SHARES = np.array([0.1, 0.2, 0.35, 0.5, 0.75, 1], np.float32)  # Of a blend, that a new member may get.
_NEGLIGIBLE_LOSS = 0.02  # Or the tables that are all but solved would outweigh the others.
_THRIFT = 0.3  # A gain is divided by this power of the time that it takes.


def kind_of_table(role: Role, rows: int) -> str:
    """What is quick on a small table, such as a search for neighbours, may take all the time on a large one."""
    return f"{role}-{'small' if rows < MANY_ROWS else 'large'}"


@cache
def _shipped() -> dict[str, list[str]]:
    """`python -m benchmarks.learn_portfolio` writes the file."""
    return tomllib.loads((resources.files(__package__) / "portfolio.toml").read_text())


def portfolio(role: Role, rows: int) -> list[Template]:
    return [parse(text, role) for text in _shipped()[kind_of_table(role, rows)]]


@dataclass(frozen=True)
class Experience:
    """What some templates did on one table."""

    role: Role
    seconds: Mapping[str, float]
    essences: Mapping[str, np.ndarray]  # Of those that finished, as `Judge.essence` gives them, for the same rows.


class _Replay:
    """The blend on one table, as the portfolio grows."""

    def __init__(self, experience: Experience, texts: Sequence[str]) -> None:
        self._role = experience.role
        self._known = [at for at, text in enumerate(texts) if text in experience.essences]
        self._essences = np.array([experience.essences[texts[at]] for at in self._known], np.float32)
        self._count = len(texts)
        self._blend: np.ndarray | None = None
        self._mixes = self._essences  # For each template, its best mix with the blend.

    def _log_loss(self, essences: np.ndarray) -> np.ndarray:
        losses = np.square(essences) if self._role == "regressor" else -np.log(essences + 1e-3)
        return np.log(losses.mean(axis=-1) + _NEGLIGIBLE_LOSS)

    def gains(self) -> np.ndarray:
        """For each template. One that was not tried here gains nothing."""
        gains = np.zeros(self._count)
        if self._blend is None:
            alone = self._log_loss(self._essences)
            gains[self._known] = alone.max() - alone + 1e-3
            return gains
        mixes = self._blend + _SHARES[:, None, None] * (self._essences - self._blend)
        losses = self._log_loss(mixes)
        self._mixes = mixes[losses.argmin(axis=0), np.arange(len(self._known))]
        gains[self._known] = (self._log_loss(self._blend) - losses.min(axis=0)).clip(0)
        return gains

    def add(self, template: int) -> None:
        self._blend = self._mixes[self._known.index(template)]


def learned(experiences: Sequence[Experience], size: int, weights: np.ndarray | None = None) -> list[str]:
    """Each next template is the one that most improves the blends of all tables, for the time that it takes.

    So the templates complement each other, and any beginning of the list is a portfolio too.
    """
    texts = sorted({text for each in experiences for text in each.essences})
    replays = [_Replay(each, texts) for each in experiences]
    seconds = np.array([[each.seconds.get(text, np.nan) for text in texts] for each in experiences])
    costs = np.nanmean(0.1 + seconds / np.nanmedian(seconds, axis=1, keepdims=True), axis=0) ** _THRIFT
    gains = np.array([replay.gains() for replay in replays])
    chosen: list[int] = []
    while len(chosen) < size:
        worth = np.average(gains, axis=0, weights=weights) / costs
        worth[chosen] = 0
        if not worth.any():
            break
        chosen.append(int(worth.argmax()))
        for table in np.flatnonzero(gains[:, chosen[-1]]):
            replays[table].add(chosen[-1])
            gains[table] = replays[table].gains()
    return [texts[at] for at in chosen]
