"""What an application or an approach must keep to, or its scores would change with interruptions and workers."""

import copy
import io
import json
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from ..common.errors import Diverged
from ..config.settings import Part
from ..datasets.splits import Fold
from ..engine.application import Application, checked_predictions, gives_probabilities
from ..engine.approach import Approach
from ..engine.lineage import Held
from ..engine.loop import run_cell
from ..engine.meta_features import meta_features
from ..engine.progress import Progress
from ..engine.space import Design, DesignSpace, design_text
from ..experiment.problem import Problem
from ..storage.checkpoint import plain_arrays
from .budget_check import timestep_of_overspending
from .predict import own_copy

_STEPS, _DESIGNS = 4, 20
_ON_TEST = "(predictions on test)"


class Breach(Exception):
    pass


def breach_in(check: Callable[[], None]) -> str | None:
    """The first thing that is wrong, since what follows from it would only mislead."""
    try:
        check()
    except Breach as breach:
        return str(breach)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [each for each in frames if not Path(each.filename).is_relative_to(Path(__file__).parents[1])]
        frame = (theirs or frames)[0 if theirs else -1]
        return f"{frame.name} raises {type(error).__name__} at {frame.filename}, line {frame.lineno}: {error}"
    return None


def _require(holds: object, breach: str) -> None:
    if not holds:
        raise Breach(breach)


def _rng(seed: int) -> np.random.Generator:
    return np.random.default_rng(seed)


@dataclass(frozen=True)
class _Watched(Fold):
    read: set[Part] = field(default_factory=set)

    def inputs(self, part: Part, which: slice | np.ndarray = slice(None)) -> np.ndarray:
        self.read.add(part)
        return super().inputs(part, which)

    def labels(self, part: Part) -> np.ndarray:
        self.read.add(part)
        return super().labels(part)


def check_application(problem: Problem) -> None:
    fold = _Watched(problem.dataset, problem.folds[2].rows)
    settings = problem.setup.settings

    def build() -> Application[Any]:
        return problem.setup.builder()(settings, fold, _rng(0))

    application = build()
    _require(hasattr(application, "space"), "it has no `space`")
    _check_space(application.space)
    if not problem.setup.splitter.holds_out_test:  # The other checks assume that. It is so for every plug-in.
        return
    state = application.start()
    names = tuple(application.feature_names)
    stepped = 0
    _require(_same(_seen(application, state, False), _seen(application, build().start(), False)), _unseeded("start"))
    for seed in range(_DESIGNS):
        with suppress(Diverged):
            _check_features(application, state, names, fold)
            _check_facts(application, state, fold)
            design = application.space.sample(_rng(seed))
            _check_step(application, "step", application.step, state, design, fold)
            _check_step(application, "trial", application.trial, state, design, fold)
            _check_saving(application, build(), state, design, bool(stepped))
            state = application.step(state, design, _rng(1))
            stepped += 1
        if stepped == _STEPS:
            _check_blindness(problem)
            return
    raise Breach(f"only {stepped} of {_DESIGNS} random designs took a step without diverging")


def _check_blindness(problem: Problem) -> None:
    """Watching the fold misses a test part that was read once and kept. Changing that part does not."""
    fold = problem.folds[2]
    expected = _course(problem, fold)
    for what, changed in (("labels", _with_other_test_labels(fold)), ("inputs", _with_other_test_inputs(fold))):
        found = _course(problem, changed)
        if what == "inputs":  # Other examples rightly get other predictions.
            expected, found = ([seen for seen in each if _ON_TEST not in seen] for each in (expected, found))
        _require(
            len(found) == len(expected) and all(map(_same, found, expected)),
            f"it learns from the test part, which must only ever be scored: with other test {what}, its designs, "
            "state, predictions or meta-features change",
        )


def _course(problem: Problem, fold: Fold) -> list[dict[str, np.ndarray]]:
    """What shows of a fresh application over a few steps."""
    settings = problem.setup.settings.model_copy(update={"select_on": "validation", "landscape_points": 50})
    application = problem.setup.builder()(settings, fold, _rng(0))
    state = application.start()
    course = [_seen(application, state, False)]
    for seed in range(_STEPS):
        design = application.space.sample(_rng(seed))
        course.append({"design": np.array([design_text(design), design_text(application.effective(state, design))])})
        with suppress(Diverged):
            course.append(_seen(application, application.trial(state, design, _rng(1))))
            state = application.step(state, design, _rng(1))
            course += [_seen(application, state), {_ON_TEST: np.asarray(application.predict(state, "test"))}]
    features = meta_features(application, state, fold, settings, _STEPS, lambda *_: _rng(2))
    return [*course, {"meta-features": np.array(features)}, _as_arrays(application.state_facts(state))]


def _with_other_test_labels(fold: Fold) -> Fold:
    dataset, rows = fold.dataset, fold.rows["test"]
    labels = dataset.labels.copy()
    labels[rows] = labels[rows] + labels.std() if fold.is_regression else (labels[rows] + 1) % fold.classes
    targets = dataset.targets
    if targets is not None:
        targets = targets.copy()
        targets[rows] = np.roll(targets[rows], 1, axis=1)
    return Fold(replace(dataset, labels=labels, targets=targets), fold.rows)


def _with_other_test_inputs(fold: Fold) -> Fold:
    """Each is a copy of one training example, which shifts any statistic that takes them in."""

    def changed(array: np.ndarray) -> np.ndarray:
        array = own_copy(array)
        array[fold.rows["test"]] = array[fold.rows["train"][0]]
        return array

    extracted = {name: changed(array) for name, array in fold.dataset.extracted.items()}
    return Fold(replace(fold.dataset, inputs=changed(fold.dataset.inputs), extracted=extracted), fold.rows)


def _unseeded(method: str) -> str:
    return f"unseeded randomness: {method} gives different answers when asked twice. Draw only from the `rng` given"


def _check_space(space: DesignSpace) -> None:
    def designs(rng: np.random.Generator) -> Iterator[Design]:
        for _ in range(_DESIGNS):
            first, second = space.sample(rng), space.sample(rng)
            before = copy.deepcopy((first, second))
            yield from (first, space.mutate(first, 0.5, rng), *space.crossover(first, second, rng))
            _require(before == (first, second), "its space's mutate or crossover changes the designs that it is given")

    drawn = list(designs(_rng(0)))
    for design in drawn:
        try:
            survives = json.loads(design_text(design)) == design
        except TypeError:
            survives = False
        _require(survives, f"the design {design} does not survive saving as JSON; use lists, str, int, float and bool")
    _require(drawn == list(designs(_rng(0))), _unseeded("its space"))
    _require(len({len(space.encode(design)) for design in drawn}) == 1, "its space's encode changes length")


def _seen(application: Application[Any], state: Any, scored: bool = True) -> dict[str, np.ndarray]:
    """All that shows of a state. A first state need not be able to predict."""
    found = {name: array.copy() for name, array in plain_arrays(application, state).items()}
    if not scored:
        return found
    if application.fold.is_regression:
        return found | {"(numbers)": checked_predictions(application, state, "validation", "numbers").copy()}
    if gives_probabilities(type(application)):
        found["(probabilities)"] = checked_predictions(application, state, "validation", "probabilities")
    return found | {"(score)": np.array(application.score(state, "validation")[:2])}


def _same(first: dict[str, np.ndarray], second: dict[str, np.ndarray]) -> bool:
    return first.keys() == second.keys() and all(
        np.array_equal(array, second[name], equal_nan=array.dtype.kind == "f") for name, array in first.items()
    )


def _check_step(
    application: Application[Any], method: str, step: Callable[..., Any], state: Any, design: Design, fold: _Watched
) -> None:
    given = copy.deepcopy(design)
    before = _seen(application, state, False)
    copies = [copy.deepcopy(state) for _ in range(2)]
    fold.read.clear()
    after = step(state, given, _rng(1))
    _require("test" not in fold.read, f"{method} reads the test part, which must only ever be scored")
    _require(after is not None, f"{method} returns nothing, and should return the new state")
    changes = f"{method} changes its input: every candidate starts from the same state, so work on a copy"
    _require(_same(before, _seen(application, state, False)) and given == design, changes)
    seen = _seen(application, after)
    repeats = [_seen(application, step(each, design, _rng(1))) for each in copies]
    _require(_same(seen, _seen(application, after)) or not _same(*repeats), _unseeded("predict or score"))
    _require(_same(*repeats) and _same(seen, repeats[0]), _unseeded(method) + ", and keep nothing on `self`")
    _require(_same(seen, _seen(application, step(state, design, _rng(1)))), changes)
    score = seen.get("(score)", 0)
    _require(np.all(np.abs(score) <= 1), f"a score lies between 0 and 1, and it gives {score}")


def _check_saving(
    application: Application[Any], fresh: Application[Any], state: Any, design: Design, scored: bool
) -> None:
    file = io.BytesIO()
    arrays: dict[str, Any] = plain_arrays(application, state)
    np.savez(file, **arrays)
    with np.load(io.BytesIO(file.getvalue())) as archive:
        loaded = fresh.load(dict(archive))
    lost = "its state does not survive saving: after `save`, and `load` in a new process, "
    _require(
        _same(_seen(application, state, scored), _seen(fresh, loaded, scored)), lost + "it scores or saves differently"
    )
    ours, theirs = application.step(state, design, _rng(1)), fresh.step(loaded, design, _rng(1))
    _require(_same(_seen(application, ours), _seen(fresh, theirs)), lost + "the next step comes out differently")


def _check_features(application: Application[Any], state: Any, names: tuple[str, ...], fold: _Watched) -> None:
    fold.read.clear()
    first, second = (application.meta_features(state, "validation", _rng(2)) for _ in range(2))
    _require("test" not in fold.read, "meta_features reads the test part, which must only ever be scored")
    _require(hasattr(first, "keys"), "meta_features should return a dictionary, by the names in `feature_names`")
    _require(tuple(application.feature_names) == names, "its meta-features change length: `feature_names` must not")
    strangers = sorted(first.keys() - set(names))
    _require(not strangers, f"its meta-features change length: {strangers[:3]} are not among its `feature_names`")
    _require(all(np.ndim(value) == 0 for value in first.values()), "each meta-feature should be a single number")
    _require(_same(_as_arrays(first), _as_arrays(second)), _unseeded("meta_features"))


def _check_facts(application: Application[Any], state: Any, fold: _Watched) -> None:
    fold.read.clear()
    first, second = (application.state_facts(state) for _ in range(2))
    _require("test" not in fold.read, "state_facts reads the test part, which must only ever be scored")
    are_numbers = isinstance(first, Mapping) and all(isinstance(each, Real | np.bool_) for each in first.values())
    _require(are_numbers, "state_facts should return a dictionary of single numbers")
    _require(_same(_as_arrays(first), _as_arrays(second)), "state_facts gives different answers when asked twice")


def _as_arrays(features: Mapping[str, float]) -> dict[str, np.ndarray]:
    return {name: np.array(value, float) for name, value in features.items()}


def check_approach(problem: Problem, approach: Approach) -> None:
    """A short cell, then the same again, and once more from a checkpoint."""
    sizes = {"timesteps": 6, "theta_t": 2, "population": 3, "generations": 1, "budget": 18}
    short = problem.setup.settings.model_copy(update=sizes)
    shortened = replace(problem, setup=replace(problem.setup, settings=short))
    saved: list[Progress] = []

    def keep(progress: Progress, application: Application[Any]) -> None:
        if not progress.tried:
            lineages = [replace(each, held=Held(plain_arrays(application, each.state))) for each in progress.lineages]
            saved.append(replace(progress, lineages=tuple(lineages)))

    def run(start: Progress | None) -> Progress:
        return run_cell(shortened, approach, keep, start)[0]

    def course(progress: Progress) -> list[tuple[object, ...]]:
        return [(row.design, row.evaluations, row.predicted_score, row.validation_score) for row in progress.trace]

    first = run(None)
    _require(
        all(course(first) == course(run(start)) for start in (saved[-3], None, saved[-2])),
        "it decides differently when a cell is run again or resumed. Draw only from `context.rng`, and keep nothing "
        "between timesteps that is not in `moment.knowledge`, `moment.lineages` or `moment.notes`",
    )
    # A gate runs the GA, and is measured against the baseline. Any other rule is measured against those with a budget.
    if "budget" in approach.reads and (approach.keeps_to_a_budget or not first.gate_searches):
        timestep = timestep_of_overspending(problem, approach, first)
        _require(
            timestep is None,
            f"at timestep {timestep} it asks for more than the budget of {problem.settings.most_evaluations:,} "
            "evaluations, which its rivals keep to. Hold `moment.spent()` against `context.settings.most_evaluations`",
        )
