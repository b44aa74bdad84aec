"""The sentences of Methods that say what the finished cells ran, and with which settings."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from ...pipeline.common.formatting import count, some
from ...pipeline.config.plugins import Plugin
from ...pipeline.engine.approach import Approach
from ...pipeline.engine.race import EARLY_SHARE, PROMOTED_SHARE
from ...pipeline.experiment.cell import Cell
from ...pipeline.experiment.grid import Experiment, Setup
from ..loading.study import PAIR, Study
from .settings_used import DATA_KEYS, SEARCH_KEYS, Settings, flattened, settings_given, settings_used

# Any other key is written as in the experiment file.
_PHRASES = {
    "timesteps": lambda value: count(value, "timestep"),
    "population": lambda value: f"a genetic algorithm with a population of {value:,}",
    "generations": lambda value: f"{count(value, 'generation')} in each search",
    "budget": lambda value: f"a budget of {count(value, 'evaluation')}",
    "theta_t": lambda value: f"a warm-up until timestep {value:,}",
    "theta_p": lambda value: f"a threshold of {value}",
    "theta_p_relative": lambda value: f"a threshold of {value} relative to the best score of the warm-up",
}
_RACE = (
    f"Where trials were raced, each candidate of a generation trained on {EARLY_SHARE:.0%} of a trial's batches and "
    f"was scored by its loss on a few examples. Only the current design and the best {PROMOTED_SHARE:.1%} of the "
    "others finished their trial, which departs from the OnMAR paper."
)
_IN_OTHER_SENTENCES = DATA_KEYS | {"metric", "select_on"}


@dataclass(frozen=True)
class _Runs:
    """The finished cells of one approach on one pair."""

    name: str
    base: str  # The approach that it varies, or else its own name.
    approach: Approach
    setup: Setup
    used: Settings
    plugins: dict[str, Plugin]
    is_own_rule: bool  # Nobody can tell which settings a plug-in's rule reads, or which state it keeps.

    def may_ignore(self, key: str) -> bool:
        if key == "budget" and self.approach.keeps_to_a_budget:
            return False
        return self.is_own_rule and key in self.approach.reads | SEARCH_KEYS


def listed(items: Iterable[object]) -> str:
    """All of them, each once."""
    distinct = list(dict.fromkeys(items))
    return some(distinct, len(distinct))


def what_ran(study: Study, experiment: Experiment) -> Iterator[str]:
    names = study.results[[*PAIR, "approach"]].drop_duplicates().to_numpy()
    everything = [_runs_of(experiment, Cell(application, dataset, name, 0)) for application, dataset, name in names]
    by_pair = defaultdict(list)
    for runs in everything:
        by_pair[runs.setup.pair].append(runs)
    alike = defaultdict(list)
    for pair, theirs in by_pair.items():
        setup = experiment.setups[pair]
        shared = _shared(setup, theirs)
        how_data_was_used = setup.splitter.describe(setup.metric.title, shared.get("select_on"))
        sentences = (how_data_was_used, *_who_had_what(shared, theirs))
        alike[setup.application, sentences].append(_dataset(setup, shared))
    for (application, sentences), datasets in alike.items():
        yield f"The application {application} ran on {listed(datasets)}."
        yield from sentences
    for name in filter(experiment.variants.__contains__, study.approaches):
        yield from _variant(experiment, [runs for runs in everything if runs.name == name], bool(study.parts))
    if any(runs.used.get("trials") == "raced" for runs in everything):
        yield _RACE
    yield from _sources(everything)
    yield from _reported_states([runs for runs in everything if runs.setup.splitter.holds_out_test])
    yield f"Runs with the same number had the same data, and the random seed was {everything[0].setup.seed}."


def _runs_of(experiment: Experiment, cell: Cell) -> _Runs:
    setup = experiment.setup_of(cell)
    approach = experiment.approach(cell.approach)
    base = setup.variant_of or cell.approach
    used = settings_used(setup, approach)
    is_own_rule = base in experiment.plugins.approaches
    return _Runs(cell.approach, base, approach, setup, used, experiment.plugins_of(cell), is_own_rule)


def _shared(setup: Setup, theirs: Sequence[_Runs]) -> Settings:
    """Those of the pair's own settings that some cell used. Variants may have overridden the others."""
    given = settings_given(setup)
    return {key: value for key, value in given.items() if any(runs.used.get(key) == value for runs in theirs)}


def _assignment(key: str, value: Any) -> str:
    if isinstance(value, str) and "options." not in key and key != "group_pattern":
        value = _without_folders(value)
    return f"{key} = {json.dumps(value, ensure_ascii=False)}"


def _without_folders(source: str) -> str:
    """A paper has no use for the folders of its author's machine."""
    return PurePath(source).name if PurePath(source).is_absolute() else source


def _dataset(setup: Setup, shared: Settings) -> str:
    keys = [key for key in shared if key in DATA_KEYS - {"limit", "split"}]
    details = [_assignment(key, shared[key]) for key in keys]
    if limit := setup.data.limit:
        details.insert(0, setup.splitter.describe_limit(limit))
    return f"{setup.dataset} ({', '.join(details)})" if details else setup.dataset


def _who_had_what(shared: Settings, theirs: Sequence[_Runs]) -> Iterator[str]:
    """A sentence for each set of approaches that had some settings in common."""
    has_variants = any(runs.name != runs.base for runs in theirs)
    everyone = "Apart from what a variant changed, each run had" if has_variants else "Each run had"
    phrases: dict[str, list[str]] = defaultdict(list, {everyone: []})
    for key, value in shared.items():
        if key in _IN_OTHER_SENTENCES or (key, value) == ("backbones", []):
            continue
        phrase = _PHRASES[key](value) if key in _PHRASES else _assignment(key, value)
        if all(key in runs.used and not runs.may_ignore(key) for runs in theirs):
            phrases[everyone].append(phrase)
            continue
        having = {runs.name: runs for runs in theirs if runs.used.get(key) == value}
        # What is said of an approach goes for its variants too.
        named = [runs for runs in having.values() if runs.name == runs.base or runs.base not in having]
        if sure := [runs.name for runs in named if not runs.may_ignore(key)]:
            phrases[f"The runs of {listed(sure)} had"].append(phrase)
        if unsure := [runs.name for runs in named if runs.may_ignore(key)]:
            phrases[f"The code of {listed(unsure)} could read"].append(_assignment(key, value))
    yield from (f"{subject} {listed(own)}." for subject, own in phrases.items() if own)


def _variant(experiment: Experiment, theirs: Sequence[_Runs], is_combined: bool) -> Iterator[str]:
    """In a report on several folders, each approach is a variant of itself."""
    name = theirs[0].name
    pairs = defaultdict(list)
    for runs in theirs:
        pair = runs.setup.pair
        pairs[_changes(runs, experiment.setups[pair], experiment.variants[name].swept, is_combined)].append(pair)
    ways = [f"{changes} on {listed(where)}" if len(pairs) > 1 else changes for changes, where in pairs.items()]
    if name != theirs[0].base:
        yield f"The variant {name} is {theirs[0].base} with {', and with '.join(ways)}."
    elif any(" = " in changes for changes in pairs):
        yield f"The runs of {name} differed by {', and by '.join(ways)}."


def _changes(variant: _Runs, of_the_pair: Setup, swept: Settings, is_combined: bool) -> str:
    usual = settings_given(of_the_pair)
    own = settings_given(variant.setup)
    changed = [key for key, value in own.items() if key in swept or value != usual.get(key)]
    if is_combined:  # Another folder's defaults are not worth naming for a rule that hardly reads them.
        changed = [key for key in changed if key in swept or not variant.may_ignore(key)]
    if effective := [_assignment(key, own[key]) for key in changed if key in variant.used]:
        return listed(effective)
    return f"a change of {listed(changed)} that had no effect" if changed else "the same settings"


def _sources(everything: Sequence[_Runs]) -> Iterator[str]:
    if any(f"weights.{name}" not in runs.used for runs in everything for name in runs.setup.settings.backbone_names()):
        yield "A backbone had torchvision's weights, unless others are named."
    plugins = [_plugin(name, plugin) for runs in everything for name, plugin in runs.plugins.items()]
    if plugins:
        yield f"Plug-ins supplied {listed(plugins)}."


def _plugin(name: str, plugin: Plugin) -> str:
    options = plugin.model_dump(exclude={"source", "folder", "version"}, exclude_defaults=True)
    details = [_without_folders(plugin.source), *(_assignment(key, value) for key, value in flattened(options))]
    return f"{name} ({', '.join(details)})"


def _reported_states(everything: Sequence[_Runs]) -> Iterator[str]:
    known = [runs for runs in everything if runs.approach.keeps_to_a_budget or not runs.is_own_rule]
    if twice := [runs.name for runs in known if len(runs.approach.phases) > 1]:
        yield f"The first phase of {listed(twice)} ran on a split of its own, without any test example of the second."
    if last := [runs.name for runs in known if not runs.approach.keeps_to_a_budget]:
        yield f"The score of {listed(last)} is that of a run's last state."
    best = defaultdict(list)
    for runs in known:
        if runs.approach.keeps_to_a_budget:
            best[runs.setup.settings.select_on].append(runs.name)
    for part, names in best.items():
        yield f"The score of {listed(names)} is that of the state that was best on the {part} part."
