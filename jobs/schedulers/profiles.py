"""Reading a site file, with the files that it builds on and the defaults that the environment gives."""

import os
from pathlib import Path
from typing import Any

from ...pipeline.common.errors import InputError, unknown
from ...pipeline.config import tomlfile
from . import SCHEDULERS
from .sites import FROM_ENVIRONMENT, Site

_SHIPPED = "onmar.slurm_templates"
_MEMORY_OPTIONS = ("mem-per-cpu", "mem-per-gpu")


def load_site(name_or_file: str) -> Site:
    path = tomlfile.locate(name_or_file, _SHIPPED, "site")
    keys = _with_its_bases(path.resolve(), seen=[])
    site = tomlfile.validate(Site, _from_the_environment() | keys, path)
    if site.scheduler not in SCHEDULERS:
        raise InputError(f"{path}: scheduler: {unknown('scheduler', site.scheduler, SCHEDULERS)}")
    return site


def _with_its_bases(path: Path, seen: list[Path]) -> dict[str, Any]:
    keys = tomlfile.read(path)
    base = keys.pop("base", None)
    if base is None:
        return keys
    beside = path.parent / str(base)
    parent = (beside if beside.is_file() else tomlfile.locate(str(base), _SHIPPED, "site")).resolve()
    if parent in (*seen, path):
        raise InputError(f"{path}: base: {base!r} leads back to itself")
    inherited = _with_its_bases(parent, [*seen, path])
    options, theirs = keys.get("options", {}), inherited.get("options", {})
    if isinstance(options, dict) and isinstance(theirs, dict):
        if "memory" in keys or any(map(_asks_for_memory, options)):  # The file's own request replaces its base's.
            theirs = {name: value for name, value in theirs.items() if not _asks_for_memory(name)}
        keys["options"] = theirs | options
    return inherited | keys


def _asks_for_memory(option: str) -> bool:
    return option.lstrip("-").replace("_", "-") in _MEMORY_OPTIONS


def _from_the_environment() -> dict[str, str]:
    found = {}
    for key, names in FROM_ENVIRONMENT.items():
        values = [os.environ[name] for name in names if os.environ.get(name)]
        if values:
            found[key] = values[0]
    return found
