"""python -m benchmarks.learn_portfolio FOLDER: learn the shipped portfolio from the development tables.

An unseeded search runs on each table, and the members of its blend become candidates. So do some quick models with
random parameters. Every candidate is cross-validated on every table, and FOLDER keeps this metadatabase. The portfolio
grows greedily, by the candidate that most improves the blends of all tables for the time that it takes.
"""

import hashlib
import json
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from onmar.jobs.execution.processes import use_one_thread
from onmar.pipeline.engine.metrics import METRICS, Metric
from onmar.pipeline.templates import portfolio
from onmar.pipeline.templates.blend import Examples, Folds
from onmar.pipeline.templates.candidates import cross_validated, with_any_rounds
from onmar.pipeline.templates.cost_model import Size, seconds
from onmar.pipeline.templates.deadline import fitting
from onmar.pipeline.templates.fitness import Judge
from onmar.pipeline.templates.grammar import KINDS, Role
from onmar.pipeline.templates.search import Budget, Search
from onmar.pipeline.templates.text import parse
from onmar.pipeline.templates.tree import Node, base_forms, modern_forms

from .harness import each
from .tables import DEVELOPMENT, split

SIZE = 16
_ROWS = 4000  # Of each table.
_SEARCH_SECONDS, _CANDIDATE_SECONDS = 15, 3


def _examples(name: str) -> Examples:
    data = split(name, 0)
    return Examples.of(data.inputs[:_ROWS], data.targets[:_ROWS])


def _metric(examples: Examples) -> Metric:
    return METRICS["log_loss" if examples.classes else "rmse"]


def winners(name: str) -> list[str]:
    examples = _examples(name)
    outcome = Search(examples, _metric(examples), Budget(_SEARCH_SECONDS), 0, time.monotonic()).run(first=[])
    return [str(with_any_rounds(member)) for member in outcome.template.children[: 5 if examples.classes else 8]]


@cache
def _folds(name: str) -> tuple[Folds, Judge]:
    examples = _examples(name)
    member = modern_forms(examples.role)[0]
    blend = Node("Blend" if examples.classes else "BlendRegressor", children=(member,), weights=(1,))
    folds = Folds(examples, blend.parameters, 1)
    return folds, Judge(_metric(examples), np.concatenate([fold.held_out[1] for fold in folds.folds]))


def _quick_and_random(role: Role) -> list[Node]:
    rng, size = np.random.default_rng(0), Size(2000, 30, 2)
    found = []
    for form in modern_forms(role):
        known = {name: each for name, each in KINDS[form.kind].parameters.items() if name != "rounds"}
        drawn = [
            form.having(**{name: each.moved(each.default, 0.25, rng) for name, each in known.items()})
            for _ in range(60)
        ]
        quick = [each for each in drawn if seconds(each, size) <= 0.6 * seconds(form, size)] or drawn
        found += quick[: 6 if "rounds" in form.parameters else 2]
    return found


def trial(name: str, _digest: str, role: Role, text: str) -> tuple[float, list[float] | None]:
    """The seconds that a candidate took, and the essence of its out-of-fold predictions if it finished."""
    folds, judge = _folds(name)
    start = time.monotonic()
    with fitting():
        tried = cross_validated(parse(text, role), folds, judge, start + _CANDIDATE_SECONDS, None)
    return time.monotonic() - start, tried.essence.tolist() if tried else None


@dataclass(frozen=True)
class _Record:
    judge: Judge
    seconds: dict[str, float]
    essences: dict[str, np.ndarray]

    def log_of_loss(self, texts: Sequence[str]) -> float:
        """Of the blend that a search would make of these. If none finished, it is that of the worst candidate."""
        essences = [self.essences[text] for text in texts if text in self.essences]
        if not essences:
            return max(self.log_of_loss([text]) for text in self.essences)
        mean = np.average(essences, axis=0, weights=self.judge.weights(essences, lambda _: True))
        return float(np.log(self.judge.losses(mean).mean() + 0.02))


def _greedy(records: Sequence[_Record], texts: Sequence[str]) -> list[str]:
    chosen: list[str] = []
    while len(chosen) < SIZE:
        before = np.mean([record.log_of_loss(chosen) for record in records])
        worth = {}
        for text in (text for text in texts if text not in chosen):
            gain = before - np.mean([record.log_of_loss([*chosen, text]) for record in records])
            worth[text] = gain / np.mean([0.1 + record.seconds[text] for record in records]) ** 0.7
        chosen.append(max(worth, key=lambda text: worth[text]))
    return chosen


def _learned(role: Role, folder: Path) -> list[str]:
    names = [name for name in DEVELOPMENT if split(name, 0).is_regression == (role == "regressor")]
    won = each(winners, [(name,) for name in names], folder)
    others = *modern_forms(role), *_quick_and_random(role), *base_forms(role)[:4]
    texts = sorted({*map(str, others), *(text for members in won for text in members)})
    jobs = [(name, hashlib.sha256(text.encode()).hexdigest()[:8], role, text) for name in names for text in texts]
    found = iter(each(trial, jobs, folder))
    records = []
    for name in names:
        own = {text: next(found) for text in texts}
        essences = {text: np.array(essence, np.float32) for text, (_, essence) in own.items() if essence}
        records.append(_Record(_folds(name)[1], {text: taken for text, (taken, _) in own.items()}, essences))
    return _greedy(records, texts)


if __name__ == "__main__":
    use_one_thread()
    learned = {role: _learned(role, Path(sys.argv[1])) for role in ("classifier", "regressor")}
    lists = (f"{role} = {json.dumps(texts, indent=4)}\n" for role, texts in learned.items())
    Path(portfolio.__file__).with_suffix(".toml").write_text("".join(lists))
