"""A very small application, for tests of what surrounds one. `misbehave` is code that runs in each step."""

from onmar.pipeline import Choice

from support import experiment

SOURCE = """
import ctypes, os, signal, sys, time
from pathlib import Path

import numpy as np

from onmar.pipeline import Application, Chromosome, Diverged

HERE = Path(__file__).parent


def once(name):
    if (HERE / name).exists():
        return False
    (HERE / name).touch()
    return True


class Counter(Application):
    space = Chromosome({"by": [1, 2, 3]})

    def start(self):
        return np.zeros(2, int)

    def trial(self, state, design, rng):
        return state + (1, design["by"])

    def step(self, state, design, rng):
        timestep = state[0]
        MISBEHAVE
        return self.trial(state, design, rng)

    def predict(self, state, part):
        labels = self.fold.labels(part)
        return np.where(np.arange(len(labels)) % 40 < state[1], labels, (labels + 1) % self.fold.classes)

    def save(self, state):
        return {"counts": state}

    def load(self, arrays):
        return arrays["counts"]
"""


def counter(folder, misbehave="pass", *, top=None, **settings):
    """Its experiment file. After `state[1]` has grown to n, n fortieths of its predictions are right."""
    folder.mkdir(exist_ok=True)
    (folder / "counter.py").write_text(SOURCE.replace("MISBEHAVE", misbehave))
    plugins = {"plugins": {"applications": {"counter": "counter.py:Counter"}}}
    return experiment(folder, "counter", top=plugins | (top or {}), **settings)


def leisurely(folder, **top):
    """Six cells that take a few seconds but little CPU, checkpoint often, and would show any slip in resuming."""
    wander = "time.sleep(0.06); state = state + (0, rng.integers(-3, 0))"
    top = {"checkpoint_minutes": 0.001, "theta_p_relative": 0.9} | top
    return counter(folder, wander, runs=2, approaches=["baseline", "onmar-knn", "offmar-knn"], timesteps=16, top=top)


RULES = """
from onmar.pipeline import Choice

def best(context, moment): return Choice({"by": 3})
def same(context, moment): return Choice({"by": 3})
def poor(context, moment): return Choice({"by": 1})
def erratic(context, moment): return Choice({"by": 3}) if context.run % 7 else Choice({"by": 2})
"""


def contest(folder, approaches, misbehave="pass", *, runs, **top):
    """Rules whose standing is known, for two timesteps. The first is the reference."""
    folder.mkdir(exist_ok=True)
    (folder / "rules.py").write_text(RULES)
    rules = {name: {"source": f"rules.py:{name}", "meta_features": False} for name in approaches}
    top["plugins"] = {"applications": {"counter": "counter.py:Counter"}, "approaches": rules}
    return counter(folder, misbehave, runs=runs, approaches=approaches, timesteps=2, top=top)


def first_design(context, moment):
    """A plug-in that is importable, and does not lie beside an experiment file."""
    return Choice(moment.design or context.space.sample(context.rng(0, "design")))
