"""The settings that every application and dataset has."""

import codecs
import re
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, model_validator

from .tomlfile import Name, Table, distinct, fold_case, one_of

Part = Literal["train", "validation", "test"]
Medium = Literal["images", "clips", "tables"]
Task = Literal["classification", "regression"]
Split = Literal["folds", "given", "ordered"] | list[float]  # The list has the shares of the three parts.
DEFAULT_ENCODING = "utf-8"
LARGEST_SIZE = 64  # Pixels.


def left_out_at(default: object, **limits: Any) -> Any:
    """The stored keys name cached and shared files, which a newer key must not rename unless it is used."""
    return Field(default, exclude_if=lambda value: value == default, **limits)


class Method(Table):
    """How designs are judged. These keys may stand at the top of a file, in an application or in a dataset."""

    runs: int = Field(30, ge=1, le=10_000, exclude=True)  # It changes no score, so no record has it.
    theta_p: float = Field(0.85, allow_inf_nan=False)  # In the metric's units.
    theta_p_relative: float | None = Field(None, ge=0, le=2)
    search_share: float = Field(0.3, gt=0, le=1)
    budget: int | None = Field(None, ge=1, le=10_000_000)
    pbt_interval: int = left_out_at(1, ge=1, le=10_000)
    optuna_pruner: Annotated[str, one_of("pruner", ("halving", "hyperband"))] = left_out_at("halving")
    select_on: Annotated[Literal["validation", "test"], one_of("split", ("validation", "test"))] = "validation"
    metric: Name = "accuracy"
    landscape_engine: Annotated[str, one_of("engine", ("numpy", "pflacco"))] = "numpy"
    landscape_points: int = Field(100, ge=50, le=2000)
    landscape_dimensions: int = Field(8, ge=2, le=20)

    @model_validator(mode="after")
    def _one_threshold(self) -> Self:
        if {"theta_p", "theta_p_relative"} <= self.model_fields_set:
            raise ValueError("give theta_p or theta_p_relative, not both")
        return self


class RuleOptions(NamedTuple):
    """How the rules with a budget treat an algorithm's steps. The defaults suit training by epochs."""

    repeat_design: bool = True  # A lineage tries its last design again before any other.
    undo_losses: bool = False  # A lineage stays where it is if all of its next steps score lower.
    race: bool = False  # `frugal` races designs that stay fixed, before it changes any.


# For an algorithm whose every step is a gamble, so that a new design at each does better than one that is kept.
GAMBLING = RuleOptions(repeat_design=False, undo_losses=True)


def _policy(value: Any) -> Any:
    if isinstance(value, Path):
        return str(value)
    if value is False or value is None or (isinstance(value, str) and value):
        return value
    raise ValueError(f"should be a folder that `onmar learn` wrote, or false for no policy, not {value!r:.60}")


class ApplicationSettings(Method):
    datasets: Annotated[list[Name], Field(min_length=1, max_length=1000), AfterValidator(distinct)]
    timesteps: int = Field(60, ge=1, le=10_000)
    population: int = Field(70, ge=2, le=10_000)
    generations: int = Field(50, ge=1, le=10_000)
    theta_t: int | None = Field(None, ge=0)
    policy: Annotated[str | bool | None, BeforeValidator(_policy)] = left_out_at(None)
    approach_options: dict[str, JsonValue] = left_out_at({})  # A variant's, over those of its plug-in.

    @model_validator(mode="after")
    def _gate_within_the_run(self) -> Self:
        if self.theta_t is not None and self.theta_t > self.timesteps:
            raise ValueError(f"theta_t = {self.theta_t} lies beyond timesteps = {self.timesteps}")
        return self

    def beside(self, folder: Path) -> Self:
        """With any paths taken as relative to the experiment file's folder."""
        if isinstance(self.policy, str):
            return self.model_copy(update={"policy": str(folder / Path(self.policy).expanduser())})
        return self

    def kind_of_space(self) -> str:
        """What tells this design space from the application's usual one. A policy fits only one of them."""
        return ""

    def usual_evaluations(self) -> int:
        """The default budget for each timestep. This is about a quarter of what a GA of 10 by 3 tries."""
        return 6

    def rule_options(self) -> RuleOptions:
        return RuleOptions()

    def device_name(self) -> str:
        """Where the application computes."""
        return "cpu"

    def backbone_names(self) -> list[str]:
        """The pretrained networks whose features it needs."""
        return []

    def largest_image_size(self) -> int:
        """To which larger image files are scaled down, unless the dataset says otherwise."""
        return LARGEST_SIZE

    @property
    def races_trials(self) -> bool:
        return False

    @property
    def warm_up(self) -> int:
        """theta_t, with its default."""
        return self.timesteps // 2 if self.theta_t is None else self.theta_t

    @property
    def most_evaluations(self) -> int:
        """The budget, with its default."""
        return self.usual_evaluations() * self.timesteps if self.budget is None else self.budget


class DeviceSettings(ApplicationSettings):
    """Of an application that can run on a GPU."""

    device: Annotated[str, one_of("device", ("cpu", "cuda"))] = "cpu"

    def device_name(self) -> str:
        return self.device


class RaceSettings(ApplicationSettings):
    """Of an application whose trials can be raced."""

    trials: Annotated[str, one_of("kind of trial", ("whole", "raced"))] = left_out_at("whole")

    @property
    def races_trials(self) -> bool:
        return self.trials == "raced"


class PluginSettings(DeviceSettings):
    """Of a user's own application."""

    device: Annotated[str, one_of("device", ("cpu", "cuda"))] = left_out_at("cpu")
    medium: Annotated[Medium, one_of("medium", ("images", "tables"))] = "images"
    options: dict[str, JsonValue] = Field(default_factory=dict)


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"{text!r} is not a regular expression: {error}") from None
    return text


def text_encoding(name: str) -> str:
    """Python's own name for it, so that two spellings are one setting."""
    try:
        "a".encode(name)  # Unlike the look-up, this refuses codecs such as base64.
    except (LookupError, ValueError):
        raise ValueError(f"{name!r} is not a text encoding; usual ones are utf-8, cp1252 and utf-16") from None
    return codecs.lookup(name).name


def _split(value: Any) -> Any:
    kinds = ("folds", "given", "ordered")
    if isinstance(value, str) and fold_case(value) in kinds:
        return fold_case(value)
    is_three = isinstance(value, list | tuple) and len(value) == 3
    if not is_three or not all(isinstance(share, int | float) and share > 0 for share in value):
        raise ValueError(
            'should be "folds", "given", "ordered", or three shares above 0 for train, validation and test, '
            f"such as [0.7, 0.15, 0.15], not {value!r:.60}"
        )
    if abs(sum(value) - 1) > 0.002:  # 0.333 will do for a third.
        raise ValueError(f"the shares should add up to 1, as [0.7, 0.15, 0.15] do, and not to {sum(value):g}")
    return list(value)


class DatasetSettings(Method):
    path: str | None = Field(None, min_length=1)
    limit: int | None = Field(None, ge=20)
    image_size: int | None = Field(None, ge=8, le=512)
    largest_size: int = left_out_at(LARGEST_SIZE, ge=8, le=512)
    labels: str | None = Field(None, min_length=1)
    image_column: str | None = None
    label_column: str | None = None
    group_column: str | None = None
    group_pattern: Annotated[str, AfterValidator(_pattern)] | None = None
    ignore_columns: list[str] = left_out_at([])
    text_columns: list[str] = left_out_at([])
    encoding: Annotated[str, AfterValidator(text_encoding)] = left_out_at(DEFAULT_ENCODING)
    class_depth: int | None = Field(None, ge=1, le=5)
    skip_bad: bool = False
    task: Annotated[Task, one_of("task", ("classification", "regression"))] = left_out_at("classification")
    split: Annotated[Split, BeforeValidator(_split)] = left_out_at("folds")

    def beside(self, folder: Path) -> Self:
        """With its paths taken as relative to the experiment file's folder."""
        paths = {"path": self.path, "labels": self.labels}
        return self.model_copy(
            update={key: str(folder / Path(path).expanduser()) for key, path in paths.items() if path}
        )


# The settings that only say where data, weights and policies come from. Fingerprints show whether those have changed.
SOURCE_KEYS = frozenset({*DatasetSettings.model_fields, "weights", "policy"} - {"limit", "split", *Method.model_fields})
# The settings that an approach without a meta-learner never reads.
META_LEARNING_KEYS = frozenset(
    {"theta_t", "theta_p", "theta_p_relative", "landscape_engine", "landscape_points", "landscape_dimensions"}
)
# The settings that only one of the rivals reads.
RIVALS_KEYS = frozenset({"pbt_interval", "optuna_pruner"})
# The settings that only some approaches read.
APPROACH_KEYS = META_LEARNING_KEYS | RIVALS_KEYS | {"search_share", "budget", "policy", "approach_options"}
