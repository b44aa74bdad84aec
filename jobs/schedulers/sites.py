"""Site profiles: what a task may ask of a cluster."""

import datetime
import math
import os
import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from ...pipeline.common.errors import InputError
from ...pipeline.config import tomlfile
from ...pipeline.config.tomlfile import Table, one_of

_SHIPPED = "onmar.slurm_templates"
_FROM_ENVIRONMENT = {"account": "SBATCH_ACCOUNT", "partition": "SBATCH_PARTITION", "qos": "SBATCH_QOS"}
# Options that have a key of their own, and those by which onmar finds, signals and requeues its tasks.
_OWN_KEY = {
    "time": "time",
    "mem": "memory",
    "mem-per-cpu": "memory",
    "cpus-per-task": "cores",
    "cluster": "cluster",
    "clusters": "cluster",
}
_RESERVED = {
    "job-name",
    "array",
    "output",
    "error",
    "signal",
    "no-requeue",
    "nodes",
    "ntasks",
    "ntasks-per-node",
    "wait",
    "wrap",
    "parsable",
    "test-only",
}


def _minutes(value: Any) -> int:
    text = (value.isoformat() if isinstance(value, datetime.time) else str(value)).strip().lower()
    if match := re.fullmatch(r"(\d+(?:\.\d+)?) *(m|min|minutes?|h|hours?|d|days?)", text):
        minutes = float(match[1]) * {"m": 1, "h": 60, "d": 1440}[match[2][0]]
    elif match := re.fullmatch(r"(?:(\d+)-)?(\d+):(\d\d):(\d\d)", text) or re.fullmatch(
        r"(\d+)-(\d+)(?::(\d\d))?()", text
    ):
        days, hours, whole, seconds = (int(part or 0) for part in match.groups())
        minutes = 1440 * days + 60 * hours + whole + seconds / 60
    else:  # To SLURM, 12 is minutes and 12:00 is too, which is seldom what was meant.
        raise ValueError(f'{value!r} is not a clear length of time; write "12:00:00", "2-00:00:00", "12h" or "90m"')
    if not 1 <= minutes <= 365 * 1440:
        raise ValueError(f"{value!r} is not between a minute and a year")
    return math.ceil(minutes)


def _megabytes(value: Any) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *([mgt])(?:i?b)?", str(value).strip().lower())
    if not match or not 1 <= (size := float(match[1]) * 1024 ** "mgt".index(match[2])) <= 2**27:
        raise ValueError(f'{value!r} is not an amount of memory; write it with its unit, as "64G" or "500M"')
    return math.ceil(size)


def _one_line(text: str) -> str:
    if not text.isprintable() or "\\" in text:
        raise ValueError(f"{text!r} holds a line break, a backslash or a control character")
    return text


Line = Annotated[str, Field(min_length=1), AfterValidator(_one_line)]


class Site(Table):
    scheduler: Annotated[str, one_of("scheduler", ("slurm", "pbs"))] = "slurm"
    cluster: Line | None = None
    account: Line | None = None
    partition: Line | None = None
    qos: Line | None = None
    constraint: Line | None = None
    cores: int = Field(4, ge=1, le=1024)
    memory: Annotated[str, BeforeValidator(lambda value: f"{_megabytes(value)}M")] = "16384M"
    time: Annotated[str, BeforeValidator(lambda value: f"{_minutes(value)}m")] = "240m"
    setup: Annotated[
        list[str], BeforeValidator(lambda value: value.splitlines() if isinstance(value, str) else value)
    ] = Field(default_factory=list)
    options: dict[str, Any] = Field(default_factory=dict)
    max_tasks: int = Field(50, ge=1, le=10_000)
    min_task_minutes: float = Field(10, ge=0)
    required: list[Annotated[str, one_of("key", _FROM_ENVIRONMENT)]] = Field(default_factory=list)

    @field_validator("options")
    @classmethod
    def _plain_options(cls, options: dict[str, Any]) -> dict[str, Any]:
        cleaned = {name.lstrip("-").replace("_", "-"): value for name, value in options.items()}
        for name, value in cleaned.items():
            if name in _OWN_KEY:
                raise ValueError(f"{name} cannot be an option; use the site's key `{_OWN_KEY[name]}`")
            if name in _RESERVED:
                raise ValueError(f"{name} is set by onmar, which needs it to keep track of its tasks")
            if not re.fullmatch(r"[A-Za-z][A-Za-z0-9-]*", name) or not isinstance(value, str | int):
                raise ValueError(f"{name!r} should be an option's name, with text, a whole number or true as its value")
            _one_line(str(value))
        return {name: value for name, value in cleaned.items() if value is not False}

    @property
    def minutes(self) -> int:
        return _minutes(self.time)

    @property
    def memory_bytes(self) -> int:
        return _megabytes(self.memory) * 2**20

    def changed(self, **given: object) -> "Site":
        """With values from the command line."""
        keys = self.model_dump() | {key: value for key, value in given.items() if value is not None}
        return tomlfile.validate(Site, keys, "the command line")

    def check_complete(self) -> None:
        if lacking := [key for key in self.required if getattr(self, key) is None]:
            raise InputError(
                f"this site needs your {', '.join(lacking)}. Give each in a site file of your own that names this "
                f"site as its `base`, or set {', '.join(_FROM_ENVIRONMENT[key] for key in lacking)}"
            )


def load_site(name_or_file: str) -> Site:
    path = tomlfile.locate(name_or_file, _SHIPPED, "site")
    keys, seen = tomlfile.read(path), [path.resolve()]
    while (base := keys.pop("base", None)) is not None:
        beside = seen[-1].parent / str(base)
        parent = (beside if beside.is_file() else tomlfile.locate(str(base), _SHIPPED, "site")).resolve()
        if parent in seen:
            raise InputError(f"{path}: base: {base!r} leads back to itself")
        seen.append(parent)
        inherited = tomlfile.read(parent)
        if isinstance(keys.get("options"), dict) and isinstance(inherited.get("options"), dict):
            keys["options"] = inherited["options"] | keys["options"]
        keys = inherited | keys
    defaults = {key: os.environ[name] for key, name in _FROM_ENVIRONMENT.items() if os.environ.get(name)}
    return tomlfile.validate(Site, defaults | keys, path)
