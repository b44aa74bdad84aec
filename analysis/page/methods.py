"""A paragraph for a paper's methods section: what was run, and how it was tested."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ...pipeline.common import provenance
from ...pipeline.common.formatting import count, in_words, some
from ...pipeline.config.settings import Split
from ...pipeline.experiment.grid import Setup
from ...pipeline.storage.manifest import Manifest
from ..loading.study import PAIR, Study
from ..statistics.contrasts import Basis
from ..statistics.inference import ALPHA
from .answers import Answer
from .wording import margin_in_words

_ALL = 200
_SPLITS = {
    "folds": "split at random into 30% for training, 10% for validation and 10% for testing",
    "given": "split into the parts that their source gives",
    "ordered": "split in the order of their rows into 60% for training, 20% for validation and 20% for testing",
}


def methods(study: Study, answers: Sequence[Answer]) -> str:
    sizes = study.results.groupby([*PAIR, "approach"]).size()
    runs = count(sizes.max(), "run") if sizes.nunique() == 1 else f"{sizes.min()} to {sizes.max()} runs"
    sentences = [f"We compared {some(study.approaches, _ALL)}, with {runs} on each dataset."]
    if study.manifest:
        sentences += _what_was_run(study, study.manifest)
    sentences += _tests(study, answers)
    return " ".join([*sentences, f"The analysis used onmar {provenance.versions().get('onmar')}."])


def _what_was_run(study: Study, manifest: Manifest) -> Iterator[str]:
    experiment = manifest.experiment
    setups = [setup for setup in experiment.setups.values() if (setup.application, setup.dataset) in study.metrics]
    alike = defaultdict(list)
    for setup in setups:
        limit = f" (at most {setup.data.limit:,} examples)" if setup.data.limit else ""
        alike[setup.application, _settings(study, manifest, setup)].append(setup.dataset + limit)
    for (application, settings), datasets in alike.items():
        yield f"The application {application} ran on {some(datasets, _ALL)} {settings}"
    for name, variant in experiment.variants.items():
        if name in study.approaches:
            yield f"{name} is {variant.approach} with {_changes(manifest, name)}."
    yield f"Runs with the same number had the same split, and the random seed was {setups[0].seed}."


def _settings(study: Study, manifest: Manifest, setup: Setup) -> str:
    settings = setup.settings
    approaches = [manifest.experiment.approach(name) for name in study.approaches]
    plain = [manifest.experiment.approach(name) for name in study.approaches if study.base_of(name) == name]
    sentences = [
        f"for {count(settings.timesteps, 'timestep')}.",
        f"The examples were {_split(setup.data.split)}, and designs were chosen by {setup.metric.title} on the "
        f"{settings.select_on} part.",
    ]
    if not all(approach.keeps_to_a_budget for approach in approaches):
        sentences.append(
            f"The genetic algorithm had a population of {settings.population} and "
            f"{count(settings.generations, 'generation')}."
        )
    budgeted = [name for name, each in zip(study.approaches, approaches, strict=True) if each.keeps_to_a_budget]
    if budgeted:
        sentences.append(f"The budget of {some(budgeted, _ALL)} was {count(settings.most_evaluations, 'evaluation')}.")
    if any("theta_p" in approach.reads for approach in plain):
        share = settings.theta_p_relative
        threshold = f"{settings.theta_p:g}" if share is None else f"{share:g} relative to the best score until then"
        sentences.append(f"Gates began after timestep {settings.warm_up}, with a threshold of {threshold}.")
    return " ".join(sentences)


def _split(split: Split) -> str:
    if isinstance(split, str):
        return _SPLITS[split]
    train, validation, test = (f"{100 * share:.3g}%" for share in split)
    return f"split at random into {train} for training, {validation} for validation and {test} for testing"


def _changes(manifest: Manifest, variant: str) -> str:
    found = {f"{key} = {in_words(value)}": None for key, value in manifest.experiment.variants[variant].swept.items()}
    for pair, setup in manifest.experiment.setups.items():
        own = manifest.setups[f"{pair}/{variant}"].settings.model_dump()
        changed = {key: value for key, value in own.items() if value != setup.settings.model_dump()[key]}
        found |= dict.fromkeys(f"{key} = {in_words(value)}" for key, value in changed.items() if value is not None)
    return some(list(found), _ALL) or "the same settings"


def _tests(study: Study, answers: Sequence[Answer]) -> Iterator[str]:
    yield "We report mean test scores with 95% Student intervals."
    standings = {answer.application: answer.standing for answer in answers if answer.standing}
    if not standings:
        return
    yield (
        f"Approaches were compared by two-sided Wilcoxon signed-rank tests at the level {ALPHA}, with Holm's "
        "correction. An approach was called the best if all its comparisons passed without correction (an "
        "intersection-union test). On one dataset, the runs were paired by their number."
    )
    several = {name: each.basis for name, each in standings.items() if len(each.scores.datasets) > 1}
    for basis, how in (
        (Basis.DATASETS, "each dataset's mean score was one observation"),
        (Basis.RUNS, "the paired differences of all runs were pooled, after scaling those of each dataset"),
    ):
        names = [name for name, own in several.items() if own is basis]
        if names:
            yield f"Across the datasets of {some(names, _ALL)}, {how}."
    scales = dict.fromkeys(each.scores.scale for each in standings.values() if each.scores.scale.has_margin)
    if scales:
        margins = " or ".join(margin_in_words(scale, study.margin) for scale in scales)
        yield f"Two approaches count as equivalent if two one-sided tests put their difference within {margins}."
