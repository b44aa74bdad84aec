"""The price of the paper's grid.

This is [the estimate](allocation.md#the-estimate) for the shipped experiment `paper`, which has never been run. Noise
stands in for every dataset but Fashion-MNIST, and the backbones have random weights. The cost depends strongly on the
CPU, so read it as an order of magnitude. Most of it is the CNN on the three datasets of photographs.
"""

import json
import os
import re
from importlib import resources
from pathlib import Path
from unittest import mock

import numpy as np

from .harness import experiment, onmar, table

_RACEABLE = ("cnn", "video")


def _core_hours(folder: Path, text: str) -> dict[str, np.ndarray]:
    """By application."""
    answer = folder / "estimate.json"
    if not answer.exists():
        with mock.patch.dict(os.environ, ONMAR_DATA=str(folder / "no data")):
            answer.write_text(onmar("plan", experiment(folder, text), "--estimate", "--json").output)
    found: dict[str, np.ndarray] = {}
    for pair, cost in json.loads(answer.read_text())["estimate"]["pairs"].items():
        application = pair.partition("/")[0]
        found[application] = found.get(application, 0) + np.array(cost["core_hours"])
    return found


def _rounded(hours: np.ndarray) -> str:
    """To two significant digits."""
    return " to ".join(f"{float(f'{end:.2g}'):,.0f}" for end in hours)


def measure(scratch: Path) -> str:
    paper = (resources.files("onmar.experiments") / "paper.toml").read_text()
    top, *sections = re.split(r"(?m)^(?=\[applications\.)", paper)
    whole: dict[str, np.ndarray] = {}
    raced: dict[str, np.ndarray] = {}
    for number, section in enumerate(sections):
        whole |= _core_hours(scratch / f"whole-{number}", top + section)
        if section.startswith(tuple(f"[applications.{name}]" for name in _RACEABLE)):
            raced |= _core_hours(scratch / f"raced-{number}", f'{top}{section}\ntrials = "raced"\n')
    rows = [[name, _rounded(hours), _rounded(raced.get(name, hours))] for name, hours in whole.items()]
    rows.append(["the whole grid", *(_rounded(np.sum(list(each.values()), axis=0)) for each in (whole, whole | raced))])
    return table(["application", "core-hours", 'with `trials = "raced"`'], rows)
