"""python -m benchmarks.learn_policies: learn the policies that ship, and write them into the package.

`frugal` runs on every source first. For clustering, a first policy then guides `learned` over the same sources, which
shows the states that a policy leads to. That first policy knows the generated images alone. Otherwise a real dataset
could shape the evaluations on the others, and so reach the trees that are to be free of it.
"""

import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from onmar.jobs.cli.learn import print_policy
from onmar.pipeline.api.learn import learn_from, read_materials
from onmar.pipeline.policies.learning import Material
from onmar.pipeline.policies.stored import SHIPPED

from . import generated_images
from .harness import experiment, run_unreported
from .policy_sources import SOURCES, written


class Size(NamedTuple):
    timesteps: int
    budget: int
    runs: int
    most_images: int


SIZES = {"clustering": Size(40, 160, 5, 2000), "cnn": Size(12, 48, 2, 700)}


def _run(application: str, scratch: Path, name: str, approaches: str) -> Path:
    size = SIZES[application]
    sources = [each._replace(images=min(each.images, size.most_images)) for each in SOURCES]
    datasets = "\n".join(
        f'datasets.{source.name} = {{ path = "{written(source, scratch)}", split = [0.6, 0.3, 0.1] }}'
        for source in sources
    )
    text = f"""
        runs = {size.runs}
        {approaches}
        {datasets}
        [applications.{application}]
        datasets = {[source.name for source in sources]}
        timesteps = {size.timesteps}
        budget = {size.budget}
    """
    return run_unreported(experiment(scratch / application / name, text))


def first_round(application: str, scratch: Path) -> Path:
    approaches = """
        seed = 100
        approaches = ["frugal", "first-steps"]
        variants.first-steps = { approach = "frugal", timesteps = 1, budget = 60, runs = 1 }
    """
    return _run(application, scratch, "first", approaches)


def second_round(application: str, scratch: Path) -> Path:
    guide = scratch / application / "guide"
    if not guide.exists():
        materials = read_materials([first_round(application, scratch)])[application]
        learn_from({application: list(filter(_is_generated, materials))}, guide)
    approaches = f"""
        seed = 101
        approaches = ["guided"]
        variants.guided = {{ approach = "learned", policy = "{guide}" }}
    """
    return _run(application, scratch, "second", approaches)


def _is_generated(material: Material) -> bool:
    return material.likeness.name.startswith(tuple(generated_images.KINDS))


def materials_of(application: str, scratch: Path) -> list[Material]:
    """Nobody else has the generated images, so one model without them all is enough, and keeps the policy small."""
    folders = [first_round(application, scratch)]
    if application == "clustering":
        folders.append(second_round(application, scratch))
    materials = read_materials(folders)[application]
    return [replace(each, family="generated") if _is_generated(each) else each for each in materials]


def main(scratch: Path) -> None:
    draft = scratch / "shipped"
    shutil.rmtree(draft, ignore_errors=True)
    for policy in learn_from({application: materials_of(application, scratch) for application in SIZES}, draft):
        print_policy(policy)
    shutil.rmtree(SHIPPED, ignore_errors=True)
    shutil.move(draft, SHIPPED)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="onmar-bench-") as temporary:
        main(Path(os.environ.get("ONMAR_BENCH_OUT") or temporary) / "policies")
