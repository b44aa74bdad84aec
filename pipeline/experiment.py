"""The experiment file, and the grid of cells that it describes."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from . import tomlfile
from .applications import APPLICATIONS
from .approaches import APPROACHES, OF_THE_PAPER
from .cell import Cell
from .datasets.named import NAMED
from .errors import InputError, unknown
from .settings import ApplicationSettings, DatasetSettings, Method
from .tomlfile import Name, distinct, one_of

MAX_CELLS = 200_000
# A dataset's name becomes a folder. Parquet readers skip folders that start with "." or "_" and parse those with "=".
_DATASET_NAME = re.compile(r"[^\W_][\w.-]{0,59}")


@dataclass(frozen=True)
class Setup:
    """All that decides the scores of one application on one dataset, but for the data itself."""

    seed: int
    application: str
    dataset: str
    settings: ApplicationSettings
    data: DatasetSettings

    def as_record(self) -> dict[str, Any]:
        """Every value spelled out, so that a later change of a default cannot change a stored experiment."""
        settings = self.settings.model_dump(exclude={"datasets"}) | {"theta_t": self.settings.warm_up}
        del settings["theta_p_relative" if self.settings.theta_p_relative is None else "theta_p"]
        return {"seed": self.seed, "settings": settings, "data": self.data.model_dump(exclude=set(Method.model_fields))}

    @classmethod
    def from_record(cls, pair: str, record: dict[str, Any]) -> "Setup":
        application, dataset = pair.split("/")
        settings = APPLICATIONS[application].settings.model_validate(record["settings"] | {"datasets": [dataset]})
        return cls(record["seed"], application, dataset, settings, DatasetSettings.model_validate(record["data"]))


@dataclass(frozen=True)
class Experiment:
    name: str
    runs: int
    approaches: tuple[str, ...]
    setups: dict[str, Setup]  # by Cell.pair
    checkpoint_minutes: float
    share_work: bool

    def cells(self) -> list[Cell]:
        """Run by run, so that an unfinished experiment can already compare its approaches."""
        return [
            Cell(setup.application, setup.dataset, approach, run)
            for run in range(self.runs)
            for setup in self.setups.values()
            for approach in self.approaches
        ]


class _File(Method):
    seed: int = Field(0, ge=0, lt=2**63)
    runs: int = Field(30, ge=1, le=10_000)
    approaches: Annotated[
        list[Annotated[str, one_of("approach", APPROACHES)]], Field(min_length=1), AfterValidator(distinct)
    ] = Field(list(OF_THE_PAPER))
    checkpoint_minutes: float = Field(10, gt=0, le=1440)
    share_work: bool = True
    datasets: dict[Name, DatasetSettings] = Field(default_factory=dict)
    applications: dict[Annotated[str, one_of("application", APPLICATIONS)], dict[str, Any]] = Field(min_length=1)

    @field_validator("datasets", "applications", mode="before")
    @classmethod
    def _distinct_in_any_case(cls, tables: Any) -> Any:
        if isinstance(tables, dict):
            distinct([tomlfile.fold_case(name) for name in tables])
        return tables

    @model_validator(mode="after")
    def _datasets_can_be_found(self) -> Self:
        for name, dataset in self.datasets.items():
            if not _DATASET_NAME.fullmatch(name):
                raise ValueError(
                    f"datasets.{name}: a name starts with a letter or digit, holds only letters, digits, "
                    "'-', '_' and '.', and is at most 60 characters long"
                )
            if dataset.path is None and name not in NAMED:
                raise ValueError(
                    f"datasets.{name}: a dataset of your own needs a path ({unknown('dataset', name, NAMED)})"
                )
        return self


def load_experiment(name_or_file: str) -> Experiment:
    path = tomlfile.locate(name_or_file, "onmar.experiments", "experiment")
    file = tomlfile.validate(_File, tomlfile.read(path), path)
    setups = {}
    for application, table in file.applications.items():
        where = f"{path}: applications.{application}"
        settings = tomlfile.validate(APPLICATIONS[application].settings, table, where).beside(path.parent)
        for name in settings.datasets:
            _check_fit(application, name, file, where)
            dataset = file.datasets.get(name, DatasetSettings())
            method = _most_specific(NAMED[name].method if name in NAMED else Method(), file, settings, dataset)
            paths = {key: getattr(dataset, key) for key in ("path", "labels") if getattr(dataset, key)}
            dataset = dataset.model_copy(
                update={key: str(path.parent / Path(given).expanduser()) for key, given in paths.items()}
            )
            setups[f"{application}/{name}"] = Setup(
                file.seed, application, name, settings.model_copy(update=method), dataset
            )
    cells = len(setups) * len(file.approaches) * file.runs
    if cells > MAX_CELLS:
        raise InputError(f"{path}: the grid has {cells:,} cells, and the limit is {MAX_CELLS:,}")
    return Experiment(path.stem, file.runs, tuple(file.approaches), setups, file.checkpoint_minutes, file.share_work)


def _check_fit(application: str, dataset: str, file: _File, where: str) -> None:
    if dataset not in NAMED and dataset not in file.datasets:
        raise InputError(f"{where}: {unknown('dataset', dataset, [*NAMED, *file.datasets])}")
    needed = APPLICATIONS[application].medium
    if dataset in NAMED and NAMED[dataset].medium != needed:
        raise InputError(f"{where}: {application} needs {needed}, and {dataset} holds {NAMED[dataset].medium}")


def _most_specific(*levels: Method) -> dict[str, Any]:
    """The Method keys, each from the last level that sets it."""
    chosen: dict[str, Any] = {}
    for level in levels:
        given = level.model_dump(include=level.model_fields_set & set(Method.model_fields))
        if "theta_p" in given:
            given["theta_p_relative"] = None
        chosen |= given
    return chosen
