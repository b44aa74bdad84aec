"""What stopping early saves on real results.

The paper's seven approaches cluster each dataset for 12 timesteps, with a GA of 8 by 2, `theta_p_relative = 0.95` and
30 runs. MNIST and Fashion-MNIST have 10,000 images. The stopping rule is then replayed on those scores, with a margin
of 1 point. The saving is in CPU time, with shared work counted once. The verdicts are those of the six comparisons with
the baseline. One is "lost" if 30 runs decide it and stopping does not, and "reversed" if the two decide it differently.
"""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from onmar.analysis.loading.from_folder import study_of_folder
from onmar.analysis.loading.study import Study
from onmar.analysis.statistics.contrasts import scores_of
from onmar.analysis.statistics.results_tables import against_the_reference
from onmar.analysis.statistics.standings import Outcome
from onmar.analysis.statistics.stopping import course_of
from onmar.pipeline.storage.folder import Folder

from .harness import experiment, run_unreported, table, whole_data


def _with_stopping(study: Study) -> Study:
    assert study.manifest
    sequential = replace(study.manifest.experiment, stop_when_decided=True)
    study = replace(study, manifest=replace(study.manifest, experiment=sequential))
    needed = []
    for _, rows in study.pairs():
        stopped = course_of(scores_of(study, rows), sequential.reference, sequential.margin, {}).stopped
        needed.append(rows[rows.run < rows.approach.map(stopped).fillna(sequential.runs)])
    return replace(study, results=pd.concat(needed))


def _cpu_seconds(needed: pd.DataFrame, every: pd.DataFrame) -> float:
    """The cell that computed a stem does not say what that cost, but the others of its run do."""
    family = [every.dataset, every.run, every.approach.str.startswith("offmar")]
    longest = every.shared_cpu_seconds.groupby(family).transform("max")
    stems = every.shared_cpu_seconds.where(every.shared_cpu_seconds > 0, longest)[needed.index]
    return (needed.cpu_seconds - stems).sum() + stems.groupby([each[needed.index] for each in family]).max().sum()


def measure(scratch: Path) -> str:
    text = f"""
        seed = 4
        theta_p_relative = 0.95
        datasets.fashion-mnist.limit = 10000
        datasets.mnist.path = "{whole_data("mnist") / "test"}"
        [applications.clustering]
        datasets = ["digits", "mnist", "fashion-mnist"]
        timesteps = 12
        population = 8
        generations = 2
    """
    fixed = study_of_folder(Folder(run_unreported(experiment(scratch, text))))
    stopped = _with_stopping(fixed)
    before, after = (
        against_the_reference(each).set_index(["dataset", "approach"]).outcome for each in (fixed, stopped)
    )
    is_decided, stays_decided = (outcomes != Outcome.UNDECIDED.value for outcomes in (before, after))
    verdicts = pd.DataFrame(
        {
            "decided": is_decided,
            "lost": is_decided & ~stays_decided,
            "reversed": is_decided & stays_decided & (before != after),
        }
    )
    datasets = list(fixed.results.dataset.unique())
    rows = []
    for name, chosen in ({name: [name] for name in datasets} | {"all": datasets}).items():
        every, needed = (each.results[each.results.dataset.isin(chosen)] for each in (fixed, stopped))
        saved = 1 - _cpu_seconds(needed, every) / _cpu_seconds(every, every)
        rows.append([name, f"{len(needed)} of {len(every)}", f"{saved:.0%}", *verdicts.loc[chosen].sum()])
    return table(["dataset", "cells", "CPU time saved", "decided by 30 runs", "lost", "reversed"], rows)
