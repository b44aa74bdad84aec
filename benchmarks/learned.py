"""`learned` on clustering.

The baseline has a GA of 10 by 3 and 40 timesteps. The others get 100 evaluations, unless their row gives another
number. There are 30 runs on each dataset, and the policy never saw that dataset or its relatives. "Shuffled" is a
policy learned from shuffled scores, which `learned` would normally decline.

MNIST and the first ten classes of CIFAR-100 are held out, and the other four are development data. Each has 5,000
images, but for 1,797 digits and 698 fruit.

The first table gives test accuracies in per cent, and the mean cost of a run. Choosing a design takes longer than these
evaluations, so `learned` saves less CPU time than evaluations. The baseline reports its last state, so the second table
also takes it at its best on validation. The third has intervals that are corrected for the number of its rows.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from onmar.pipeline.api.learn import learn_from
from onmar.pipeline.policies.stored import Policy, read_model, read_policies, write_policies
from onmar.pipeline.policies.training import Run

from .contest import RIVALS, Contest, accuracies, fruit, lead, leads, ten_classes_of_cifar100
from .harness import shared_data, table, whole_data
from .learn_policies import materials_of

OTHERS = {
    "baseline": 'approach = "baseline"',
    **RIVALS,
    "frugal, 240": 'approach = "frugal", budget = 240',
}


def contest(scratch: Path) -> Contest:
    datasets = {
        "digits": "",
        "fashion-mnist": "limit = 5000",
        "cifar10": f'path = "{shared_data("cifar10")}"',
        "fruit": fruit(),
        "mnist": f'path = "{whole_data("mnist") / "test"}", limit = 5000',
        "cifar100": f'path = "{ten_classes_of_cifar100(scratch)}"',
    }
    return Contest("clustering", "timesteps = 40, population = 10, generations = 3, budget = 100", datasets, 30)


def _shuffled_policy(scratch: Path) -> Policy:
    rng = np.random.default_rng(0)

    def shuffled(run: Run) -> Run:
        return run._replace(evaluations=run.evaluations.assign(score=rng.permutation(run.evaluations.score)))

    folder = scratch / "shuffled"
    if not folder.exists():
        materials = materials_of("clustering", scratch.with_name("policies"))
        learn_from({"clustering": [replace(each, runs=[*map(shuffled, each.runs)]) for each in materials]}, folder)
    return read_policies(folder)[0]


def _as_if_untested(policy: Policy, scratch: Path) -> Path:
    untested = policy.model_copy(deep=True)
    for family in untested.families:
        for source in family.sources:
            source.concordance = None
    names = [policy.model, *(family.model_without for family in policy.families)]
    folder = scratch / "untested"
    if not folder.exists():
        write_policies(folder, [untested], {name: read_model(scratch / "shuffled", name) for name in names if name})
    return folder


def _against_the_baseline(results: pd.DataFrame) -> str:
    test = results.test
    gaps = {
        "`learned`": test.learned - test.baseline,
        "`learned`, against the baseline's best": test.learned - results.test_at_best.baseline,
    }
    rows = [[name, *(lead(each.loc[[name]]) for each in gaps.values())] for name in test.index.unique("dataset")]
    return table(["minus the baseline", *gaps], [*rows, ["mean", *map(lead, gaps.values())]])


def measure(scratch: Path) -> str:
    shuffled = _shuffled_policy(scratch)
    tested = np.mean([source.concordance for family in shuffled.families for source in family.sources])
    ours = {
        "learned": 'approach = "learned"',
        "learned, 50": 'approach = "learned", budget = 50',
        "learned, no policy": 'approach = "learned", policy = false',
        "learned, shuffled": f'approach = "learned", policy = "{_as_if_untested(shuffled, scratch)}"',
    }
    results = contest(scratch).results(ours | OTHERS, scratch)
    misled = lead(results.test["learned, shuffled"] - results.test["learned, no policy"])
    return "\n\n".join(
        [
            accuracies(results, ours | OTHERS),
            _against_the_baseline(results),
            leads(results, "learned", ["learned, no policy", *RIVALS]),
            f"The shuffled policy ranks {tested:.0%} right in its test. Its lead over no policy is {misled} points.",
        ]
    )
