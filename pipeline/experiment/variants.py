"""`[variants.NAME]`: an approach with some settings of its own, and the sweeps that give several at once."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, get_origin

from ..common.errors import InputError, unknown
from ..common.formatting import some
from ..config.plugins import ApproachPlugin
from ..config.settings import ApplicationSettings
from ..config.tomlfile import fold_case, folder_name
from ..engine.approach import Approach
from .grid import Experiment, Variant

MAX_VARIANTS = 1000
# Users' variants had this name before an approach of onmar did, and they keep it.
_FREE_FOR_VARIANTS = {"learned"}
_THRESHOLDS = ("theta_p", "theta_p_relative")
# The scores of two approaches are compared run by run, which needs the same data and the same measure.
_FIXED_KEYS = ("datasets", "metric")
_OPTIONS = "approach_options"


@dataclass(frozen=True)
class ApplicationTable:
    """`[applications.NAME]` as the file gives it."""

    settings: type[ApplicationSettings]
    keys: dict[str, Any]

    def holds(self, key: str, kind: type) -> bool:
        """Whether the key's own value is a list, or a dict. Only the file can tell that of a plug-in's option."""
        name, _, inner = key.partition(".")
        if inner:
            return isinstance(self.keys.get(name, {}).get(inner), kind)
        field = self.settings.model_fields.get(name)
        return field is not None and get_origin(field.annotation) is kind

    def overridden(self, overrides: Mapping[str, Any]) -> dict[str, Any]:
        """With those of the overrides that this application has. `options` and `weights` change entry by entry."""
        keys = dict(self.keys)
        if overrides.keys() & set(_THRESHOLDS):
            keys = {key: value for key, value in keys.items() if key not in _THRESHOLDS}
        for key, value in overrides.items():
            name, _, inner = key.partition(".")
            if name not in self.settings.model_fields:
                continue
            if inner:
                value = {inner: value}
            if isinstance(value, dict) and self.holds(name, dict):
                value = keys.get(name, {}) | value
            keys[name] = value
        return keys


@dataclass(frozen=True)
class Definition:
    variant: Variant
    overrides: dict[str, Any]  # An entry of a table has a key such as "options.rate".


def define_variants(
    tables: Mapping[str, dict[str, Any]],
    applications: Collection[ApplicationTable],
    approaches: Mapping[str, Approach],
    reserved: Collection[str],
    source: object,
) -> dict[str, Definition]:
    """By their full names, with every sweep expanded."""
    found: dict[str, Definition] = {}
    taken = approaches.keys() - _FREE_FOR_VARIANTS
    for table, keys in tables.items():
        try:
            if table in taken or table in reserved:
                raise ValueError(f"the name {table!r} is taken; give the variant a new one")
            approach = _base(keys, tables, approaches)
            options = _options_of(approaches[approach])
            overrides = _overrides(keys, applications)
            _check_options(overrides, approach, options)
            # A plug-in's own values tell a list that is swept from one that is a value.
            with_options = [replace(each, keys=each.keys | {_OPTIONS: options}) for each in applications]
            sweeps = _sweeps(overrides, with_options)
            _check_read(sweeps, approach, approaches[approach])
            size = len(found) + math.prod(map(len, sweeps.values()))
            if size > MAX_VARIANTS:
                raise ValueError(f"this makes {size:,} variants, and the limit is {MAX_VARIANTS:,}")
            for name, swept in _expanded(table, sweeps).items():
                if name in taken or name in found or (name != table and name in tables):
                    raise ValueError(f"it gives the name {name!r}, which is taken")
                found[name] = Definition(Variant(approach, table, swept), overrides | swept)
        except ValueError as error:
            raise InputError(f"{source}: variants.{table}: {error}") from None
    return found


def _base(keys: dict[str, Any], tables: Collection[str], approaches: Collection[str]) -> str:
    name = fold_case(keys.get("approach"))
    if name is None:
        raise ValueError('it needs the approach that it varies, as in approach = "baseline"')
    if not isinstance(name, str):
        raise ValueError(f"approach should be one name, not {name!r:.60}; write a variant for each approach")
    if name in approaches:
        return name
    if any(name == table or name.startswith(f"{table}-") for table in tables):
        raise ValueError(f"approach: {name!r} is itself a variant; name its approach, and repeat its keys here")
    raise ValueError(f"approach: {unknown('approach', name, approaches)}")


def _overrides(keys: dict[str, Any], applications: Collection[ApplicationTable]) -> dict[str, Any]:
    known = {key for application in applications for key in application.settings.model_fields}
    overrides: dict[str, Any] = {}
    for key, value in keys.items():
        if key == "approach":
            continue
        if key in _FIXED_KEYS:
            raise ValueError(f"a variant cannot change {key}, since its scores could not be paired with the others'")
        if key not in known:
            advice = unknown("key", key, known - set(_FIXED_KEYS))
            raise ValueError(f"no application in this file has the key {key!r} ({advice})")
        if isinstance(value, dict) and any(application.holds(key, dict) for application in applications):
            overrides |= {f"{key}.{inner}": entry for inner, entry in value.items()}
        else:
            overrides[key] = value
    return overrides


def _options_of(approach: Approach) -> dict[str, Any]:
    return approach.plugin.options if isinstance(approach.plugin, ApproachPlugin) else {}


def _check_options(overrides: Collection[str], approach: str, options: Collection[str]) -> None:
    for key in overrides:
        table, _, option = key.partition(".")
        if table != _OPTIONS:
            continue
        if not option:
            raise ValueError(f"{_OPTIONS} should name an option, as in {_OPTIONS}.explore = [0.1, 0.3]")
        if not options:
            raise ValueError(f"{key}: {approach} has no options. A plug-in gets them under [plugins], with defaults")
        if option not in options:
            raise ValueError(f"{key}: {unknown('option', option, options)}")


def _sweeps(overrides: dict[str, Any], applications: Collection[ApplicationTable]) -> dict[str, list[Any]]:
    sweeps = {}
    for key, value in overrides.items():
        if not isinstance(value, list):
            continue
        is_list_of_lists = bool(value) and all(isinstance(each, list) for each in value)
        if not is_list_of_lists and any(application.holds(key, list) for application in applications):
            continue
        if not value:
            raise ValueError(f"{key}: an empty list gives no variant")
        sweeps[key] = value
    return sweeps


def _check_read(sweeps: Collection[str], name: str, approach: Approach) -> None:
    for key in sweeps:
        if key == "runs" or key in approach.unread_settings:
            raise ValueError(f"{key}: {name} never reads this key, so every variant of the sweep would score the same")


def _expanded(table: str, sweeps: dict[str, list[Any]]) -> dict[str, dict[str, Any]]:
    """The swept values of each variant, by its name."""
    found: dict[str, dict[str, Any]] = {}
    for values in product(*sweeps.values()):
        name = "-".join([table, *map(_label, values)])
        swept = dict(zip(sweeps, values, strict=True))
        if name in found:
            raise ValueError(f"the sweep names the variant {name!r} twice")
        if swept in found.values():  # As 1 and 1.0 are.
            raise ValueError(f"the sweep gives the settings of {name!r} twice")
        try:
            found[folder_name(name)] = swept
        except ValueError as error:
            raise ValueError(f"the sweep gives the name {name!r}, but {error}; write a variant for each") from None
    return found


def _label(value: Any) -> str:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return "-".join(map(_label, value)) or "none"
    return re.sub(r"[^\w.-]+", "_", str(value).strip().lower())


def names_meant(name: str, definitions: Mapping[str, Definition]) -> list[str]:
    """The name of a table stands for all of its variants."""
    return [each for each, definition in definitions.items() if definition.variant.table == name] or [name]


def cautions(
    definitions: Mapping[str, Definition], listed: Sequence[str], approaches: Mapping[str, Approach]
) -> list[str]:
    """Of what is allowed, and may well be a slip."""
    running = {definitions[name].variant.table for name in listed if name in definitions}
    found = []
    for table, definition in {each.variant.table: each for each in definitions.values()}.items():
        approach = definition.variant.approach
        if table not in running:
            found.append(f"variants.{table} will not run, since `approaches` does not list it")
        for key in sorted(definition.overrides.keys() & approaches[approach].unread_settings):
            found.append(f"variants.{table}: {key} has no effect, since {approach} never reads it")
    return found


def repetitions(experiment: Experiment) -> list[str]:
    """A caution for each variant that would compute the same scores as another of the listed approaches."""
    first: dict[str, str] = {}
    pairs = defaultdict(list)
    for cell in experiment.first_runs():
        setup, unread = experiment.setup_of(cell), experiment.approach(cell.approach).unread_settings
        read = {key: value for key, value in setup.as_record()["settings"].items() if key not in unread}
        key = json.dumps([cell.pair, setup.variant_of or cell.approach, read], sort_keys=True)
        if first.setdefault(key, cell.approach) != cell.approach:
            pairs[first[key], cell.approach].append(cell.pair)
    return [
        f"{one} and {other} have the same settings on {some(theirs)}, so both will compute the same scores there"
        for (one, other), theirs in pairs.items()
    ]
