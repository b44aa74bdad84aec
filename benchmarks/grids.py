"""Experiment folders of the paper's size, filled with made-up numbers, for timing the report."""

import json
import re
from importlib import resources
from pathlib import Path

import numpy as np
import pyarrow as pa

from onmar.pipeline.approaches import APPROACHES
from onmar.pipeline.engine.progress import Result, Timestep
from onmar.pipeline.engine.record import PAGE_ROWS
from onmar.pipeline.engine.space import design_text
from onmar.pipeline.experiment.cell import Cell
from onmar.pipeline.experiment.file import load_experiment
from onmar.pipeline.experiment.problem import Prepared
from onmar.pipeline.storage.evaluations import SCHEMA
from onmar.pipeline.storage.folder import Folder
from onmar.pipeline.storage.manifest import Manifest, write_manifest
from onmar.pipeline.storage.parquet import write_in_parts
from onmar.pipeline.storage.tables import TableWriter

from .harness import experiment


def made_up(scratch: Path, runs: int) -> Folder:
    """With every cell done. The first runs have evaluations, as many as the experiment keeps."""
    text = (resources.files("onmar.experiments") / "paper.toml").read_text()
    file = experiment(scratch, re.sub(r"(?m)^runs = \d+", f"runs = {runs}", text))
    folder = Folder(scratch / "out")
    grid = load_experiment(str(file))
    rng = np.random.default_rng(0)
    manifest = Manifest(grid, grid.setups, dict.fromkeys(grid.setups, Prepared("", "")))
    write_manifest(folder, manifest)
    designs = [design_text({f"gene{gene}": int(rng.integers(6)) for gene in range(11)}) for _ in range(50_000)]
    evaluations = _evaluations(designs, rng)
    levels = {pair: (rng.uniform(0.4, 0.9), 10 ** rng.uniform(1, 2)) for pair in grid.setups}
    for cell in grid.cells():
        tables = TableWriter(folder, cell, manifest.origin(cell.pair).text(), grid.setups[cell.pair].metric)
        trace = _trace(cell, grid.setups[cell.pair].settings.timesteps, *levels[cell.pair], designs, rng)
        tables.write_trace(trace)
        if grid.keeps_evaluations_of(cell):
            write_in_parts(folder.path("evaluations", cell), SCHEMA, evaluations, cell, tables.origin)
        last = trace[-1]
        asked = [row for row in trace if row.predicted_accuracy is not None]
        blank = Result(**dict.fromkeys(Result._fields))
        result = blank._replace(
            **{name: value for name, value in last._asdict().items() if name in Result._fields},
            seconds=last.elapsed_seconds,
            cpu_seconds=last.elapsed_seconds,
            gate_asked=len(asked),
            gate_reused=sum(not row.searched for row in asked),
            majority_accuracy=0.1,
            classes=10,
            chance_score=0.1,
            higher_is_better=True,
            metric="accuracy",
            select_on="validation",
        )
        tables.write_result(result)
    return folder


def _evaluations(designs: list[str], rng: np.random.Generator) -> list[pa.Table]:
    """Of 60 searches of 2,400 candidates, in pages. Every cell gets the same."""
    number = np.arange(60 * 2400)
    drawn = rng.integers(len(designs), size=len(number))
    worth = np.array([sum(json.loads(design).values()) / 500 for design in designs])
    columns = {"phase": np.full(len(number), 2), "number": number, "timestep": number // 2400, "steps": number // 2400}
    columns |= {
        "design": np.array(designs, object)[drawn],
        "diverged": number < 0,
        "cpu_seconds": rng.random(len(number)),
    }
    columns |= {
        "parent_score": np.full(len(number), 0.6),
        "score": (worth[drawn] + rng.normal(0.55, 0.01, len(number))).round(4),
    }
    nulls = {field.name: pa.nulls(len(number), field.type) for field in SCHEMA}
    table = pa.table(nulls | columns, SCHEMA)
    return [table.slice(start, PAGE_ROWS) for start in range(0, len(number), PAGE_ROWS)]


def _trace(
    cell: Cell, timesteps: int, level: float, cost: float, designs: list[str], rng: np.random.Generator
) -> list[Timestep]:
    rows = []
    elapsed = 0.0
    blank = Timestep(**dict.fromkeys(Timestep._fields))
    level = level + 0.015 * rng.standard_normal()
    cost = cost * rng.uniform(0.8, 1.2)
    for phase in APPROACHES[cell.approach].phases:
        for t, (noise, draw) in enumerate(rng.random((timesteps, 2)).tolist()):
            asked = cell.approach.startswith("onmar") and t > timesteps // 2
            searched = phase.adds_knowledge and not (asked and draw < 0.8)
            final_score = level if phase.adds_knowledge else level - 0.04
            score = final_score * (1 - 0.5 ** (t / 4 + 1)) + 0.01 * noise
            search_seconds = cost if searched else 0.0
            elapsed += search_seconds + 0.1 * cost
            predicted = level + 0.02 * draw if asked else None
            design = designs[int(noise * len(designs))]
            rows.append(
                blank._replace(
                    phase=phase.fold, timestep=t, searched=searched, evaluations=100 if searched else 0,
                    theta_p=0.97 * level,
                    predicted_accuracy=predicted, predicted_score=predicted, elapsed_seconds=elapsed,
                    validation_score=score, test_score=score, lineages=1,
                    validation_accuracy=score, validation_balanced_accuracy=score, test_accuracy=score,
                    test_balanced_accuracy=score, search_seconds=search_seconds, step_seconds=0.1 * cost,
                    design=design, schedule=design, schedule_read=design,
                )
            )  # fmt: skip
    return rows
