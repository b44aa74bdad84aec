"""A site: what a task may ask of a cluster."""

import datetime
import math
import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from ...pipeline.common.errors import InputError
from ...pipeline.config import tomlfile
from ...pipeline.config.tomlfile import Name, Table, one_of

# Keys that a site file may leave to the environment, with the variables that sbatch would read.
FROM_ENVIRONMENT = {
    "account": ("SBATCH_ACCOUNT",),
    "partition": ("SBATCH_PARTITION",),
    "qos": ("SBATCH_QOS",),
    "cluster": ("SBATCH_CLUSTERS", "SLURM_CLUSTERS"),
}
_NO_MEMORY = "none"
_PER_CORE, _PER_GPU = "mem-per-cpu", "mem-per-gpu"
_GPU_COUNTS = ("gpus", "gpus-per-node", "gpus-per-task", "gpus-per-socket", "G")
# Options that have a key of their own, and those by which onmar finds, signals and requeues its tasks.
_OWN_KEY = {
    "time": "time",
    "mem": "memory",
    "cpus-per-task": "cores",
    "cluster": "cluster",
    "clusters": "cluster",
}
RESERVED = {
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


def _memory(value: Any) -> str:
    return _NO_MEMORY if str(value).strip().lower() == _NO_MEMORY else f"{_megabytes(value)}M"


def _option_megabytes(value: Any) -> int:
    """To sbatch, a bare number is megabytes."""
    return _megabytes(f"{value}M" if str(value).strip().isdecimal() else value)


def _one_cluster(name: str) -> str:
    if "," in name or name.lower() == "all":
        raise ValueError(
            f"{name!r} names several clusters, and onmar follows its jobs on one; name it in the site file"
        )
    return name


def _one_line(text: str) -> str:
    if not text.isprintable() or "\\" in text:
        raise ValueError(f"{text!r} holds a line break, a backslash or a control character")
    return text


Line = Annotated[str, Field(min_length=1), AfterValidator(_one_line)]


class Site(Table):
    scheduler: Name = "slurm"
    cluster: Annotated[Line, AfterValidator(_one_cluster)] | None = None
    account: Line | None = None
    partition: Line | None = None
    qos: Line | None = None
    constraint: Line | None = None
    cores: int = Field(4, ge=1, le=1024)
    memory: Annotated[str, BeforeValidator(_memory)] = "16384M"
    time: Annotated[str, BeforeValidator(lambda value: f"{_minutes(value)}m")] = "240m"
    setup: Annotated[
        list[str], BeforeValidator(lambda value: value.splitlines() if isinstance(value, str) else value)
    ] = Field(default_factory=list)
    options: dict[str, Any] = Field(default_factory=dict)
    max_tasks: int = Field(50, ge=1, le=10_000)
    min_task_minutes: float = Field(10, ge=0)
    required: list[Annotated[str, one_of("key", FROM_ENVIRONMENT)]] = Field(default_factory=list)

    @field_validator("options")
    @classmethod
    def _plain_options(cls, options: dict[str, Any]) -> dict[str, Any]:
        cleaned = {name.lstrip("-").replace("_", "-"): value for name, value in options.items()}
        for name, value in cleaned.items():
            if name in _OWN_KEY:
                raise ValueError(f"{name} cannot be an option; use the site's key `{_OWN_KEY[name]}`")
            if name in RESERVED:
                raise ValueError(f"{name} is set by onmar, which needs it to keep track of its tasks")
            if not re.fullmatch(r"[A-Za-z][A-Za-z0-9-]*", name) or not isinstance(value, str | int):
                raise ValueError(f"{name!r} should be an option's name, with text, a whole number or true as its value")
            _one_line(str(value))
        given = {name: value for name, value in cleaned.items() if value is not False}
        for name in given.keys() & {_PER_CORE, _PER_GPU}:
            megabytes = _option_megabytes(given[name])
            if not re.fullmatch(r"\d+[MGT]?", str(given[name]), re.IGNORECASE):  # sbatch takes no "1.5 GB".
                given[name] = f"{megabytes}M"
        return given

    @model_validator(mode="after")
    def _one_form_of_memory(self) -> Self:
        if _PER_CORE in self.options and _PER_GPU in self.options:
            raise ValueError(f"options: give {_PER_CORE} or {_PER_GPU}, not both")
        if _PER_GPU in self.options and not self.gpus:
            raise ValueError(
                f'options: {_PER_GPU} needs a request for GPUs beside it, such as gpus = 1 or gres = "gpu:1"'
            )
        return self

    @property
    def minutes(self) -> int:
        return _minutes(self.time)

    @property
    def warning_seconds(self) -> int:
        """How long before its time limit a task is told."""
        return min(120, 15 * self.minutes)

    @property
    def gpus(self) -> int:
        """Of one task. A request is a number, or ends in one, as "a100:2" does. Without one it means 1."""
        counts = [request.rpartition(":")[2] for request in self._gpu_requests()]
        return sum(int(count) if count.isdecimal() else 1 for count in counts)

    def gpu_types(self) -> list[str]:
        types = []
        for request in self._gpu_requests():
            parts = [part for part in request.split(":") if part != "gpu"]
            if len(parts) > 1 or (parts and not parts[0].isdecimal()):
                types.append(parts[0])
        return types

    @property
    def gpu_options(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in self.options.items()
            if "gpu" in name or name == "G" or (name.startswith("gres") and self.gpus)
        }

    @property
    def memory_of_a_task(self) -> str | None:
        """For --mem. None if the site asks for memory in another way, or for none."""
        return None if self.memory == _NO_MEMORY or self._memory_option() else self.memory

    @property
    def memory_bytes(self) -> int | None:
        """Of one task, however it is asked for. None if the site decides."""
        option = self._memory_option()
        if option:
            return _option_megabytes(self.options[option]) * self._units(option) * 2**20
        return None if self.memory == _NO_MEMORY else _megabytes(self.memory) * 2**20

    def changed(self, **given: object) -> "Site":
        """With values from the command line. `memory` is a task's, and is asked for in the way that the site asks."""
        keys = self.model_dump() | {key: value for key, value in given.items() if value is not None}
        site = tomlfile.validate(Site, keys, "the command line")
        option = site._memory_option()
        if not option or given.get("memory") is None:
            return site
        options = {name: value for name, value in site.options.items() if name != option}
        if site.memory != _NO_MEMORY:
            options[option] = f"{math.ceil(_megabytes(site.memory) / site._units(option))}M"
        return site.model_copy(update={"options": options})

    def without_gpus(self) -> "Site":
        options = {name: value for name, value in self.options.items() if name not in self.gpu_options}
        others = [part for part in self._generic_resources() if not part.startswith("gpu")]
        if others:
            options["gres"] = ",".join(others)
        memory = self.memory
        if _PER_GPU in self.options and self.memory_bytes:
            memory = f"{self.memory_bytes // 2**20}M"
        return self.model_copy(update={"options": options, "memory": memory})

    def check_complete(self) -> None:
        keys = self.model_dump()
        lacking = [key for key in self.required if keys[key] is None]
        if lacking:
            raise InputError(
                f"this site needs your {', '.join(lacking)}. Give each in a site file of your own that names this "
                f"site as its `base`, or set {', '.join(FROM_ENVIRONMENT[key][0] for key in lacking)}"
            )

    def _gpu_requests(self) -> list[str]:
        requests = [part for name in _GPU_COUNTS if name in self.options for part in str(self.options[name]).split(",")]
        return requests or [part for part in self._generic_resources() if part.startswith("gpu")]

    def _generic_resources(self) -> list[str]:
        return [part for part in str(self.options.get("gres", "")).split(",") if part]

    def _memory_option(self) -> str | None:
        return next((name for name in (_PER_CORE, _PER_GPU) if name in self.options), None)

    def _units(self, memory_option: str) -> int:
        return self.cores if memory_option == _PER_CORE else self.gpus
