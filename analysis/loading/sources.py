"""Several folders as one experiment. Their runs must pair, and two versions of an approach get two names."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ...pipeline.common.errors import InputError
from ...pipeline.config.plugin_source import Snapshot
from ...pipeline.config.plugins import Plugin, PluginKey, Plugins
from ...pipeline.experiment.cell import Cell
from ...pipeline.experiment.grid import Setup, Variant
from ...pipeline.storage.folder import Folder
from ...pipeline.storage.manifest import Manifest


@dataclass(frozen=True)
class Source:
    folder: Folder
    manifest: Manifest
    names: dict[str, str] = field(default_factory=dict)  # In the report, of the approaches that get another there.
    label: str = ""  # Its folder's name, unless another has that too.

    def name_of(self, approach: str) -> str:
        return self.names.get(approach, approach)


def check_comparable(sources: Sequence[Source]) -> None:
    differences = [
        f"{first.folder.root} and {second.folder.root}: {difference}"
        for place, second in enumerate(sources)
        for first in sources[:place]
        for difference in dict.fromkeys(_differences(first.manifest, second.manifest))
    ]
    if differences:
        lines = ["the runs of these folders cannot be paired:", *differences]
        raise InputError("\n  ".join(lines) + "\nRun the approaches that you want to compare with the same settings.")


def _differences(first: Manifest, second: Manifest) -> Iterator[str]:
    one, other = (next(iter(each.setups.values())).seed for each in (first, second))
    if one != other:
        yield f"the seed is {one} in one and {other} in the other"
    for pair in sorted(first.experiment.setups.keys() & second.experiment.setups.keys()):
        ours, theirs = _what_must_agree(first, pair), _what_must_agree(second, pair)
        for subject, value in ours.items():
            if value != theirs[subject]:
                yield f"{pair}: {subject} is {value} in one and {theirs[subject]} in the other"
        setup, other_setup = first.experiment.setups[pair], second.experiment.setups[pair]
        for name, plugins in (
            (setup.application, (setup.plugin, other_setup.plugin)),
            (setup.settings.metric, (setup.metric_plugin, other_setup.metric_plugin)),
        ):
            if not _is_same_code((first.digests.get(name), second.digests.get(name)), plugins):
                yield f"{pair}: the code of {name} differs"


def _is_same_code(digests: Sequence[str | None], plugins: Sequence[Plugin | None]) -> bool:
    """A folder from before format 5 has the digest of the one file that defines the plug-in."""
    if digests[0] == digests[1]:
        return True
    for plugin, digest in zip(plugins, reversed(digests), strict=True):
        if plugin and plugin.copies and plugin.version:
            with suppress(InputError):
                if digest in Snapshot.read(plugin.copies / plugin.version).digests_of_single_files():
                    return True
    return False


def _what_must_agree(manifest: Manifest, pair: str) -> dict[str, object]:
    setup = manifest.experiment.setups[pair]
    prepared = next((each for name, each in manifest.prepared.items() if manifest.setups[name].pair == pair), None)
    return {
        "the data's fingerprint": prepared.fingerprint[:12] if prepared else "unknown",
        "limit": setup.data.limit or "not set",
        "the split": setup.splitter.identity,
        "the metric": setup.settings.metric,
    }


class _Entry(NamedTuple):
    """One approach on one pair, as its own folder has it."""

    manifest: Manifest
    cell: Cell

    @property
    def base(self) -> str:
        return self.manifest.setup_of(self.cell).variant_of or self.cell.approach

    @property
    def version(self) -> str | None:
        return self.manifest.digests.get(self.base) if self.manifest.approach_of(self.cell).plugin else None

    def differs_from(self, other: "_Entry") -> bool:
        ours, theirs = self.manifest.origin_of(self.cell), other.manifest.origin_of(other.cell)
        unread = self.manifest.approach_of(self.cell).unread_settings
        return (self.base, self.version) != (other.base, other.version) or any(ours.changes(theirs, unread))


def combined(sources: Sequence[Source]) -> tuple[Manifest, list[Source]]:
    """A manifest that describes the cells of all, and the sources with the names that their approaches have in it."""
    if len(sources) == 1:
        return sources[0].manifest, list(sources)
    entries: dict[str, dict[str, _Entry]] = {}  # By the name in the report, and by pair.
    named = []
    for place, source in enumerate(sources, 1):
        label = source.folder.root.name
        if sum(each.folder.root.name == label for each in sources) > 1:
            label = f"{label}-{place}"
        names = {}
        for name in source.manifest.experiment.approaches:
            cells = [cell for cell in source.manifest.experiment.first_runs() if cell.approach == name]
            own = {cell.pair: _Entry(source.manifest, cell) for cell in cells}
            if _is_another(own, entries.get(name, {})):
                names[name] = f"{name}@{label}"
            shown = names.get(name, name)
            entries[shown] = own | entries.get(shown, {})
        named.append(replace(source, names=names, label=label))
    return _manifest_of(entries, [source.manifest for source in sources]), named


def _is_another(own: dict[str, _Entry], known: dict[str, _Entry]) -> bool:
    rules = {(entry.base, entry.version) for entry in (*own.values(), *known.values())}
    return len(rules) > 1 or any(own[pair].differs_from(known[pair]) for pair in own.keys() & known.keys())


def _manifest_of(entries: dict[str, dict[str, _Entry]], manifests: Sequence[Manifest]) -> Manifest:
    """Every approach becomes a variant, since each folder has settings of its own."""
    pairs: dict[str, Setup] = {}
    plugins = Plugins()
    for manifest in manifests:
        pairs = pairs | {pair: setup for pair, setup in manifest.experiment.setups.items() if pair not in pairs}
        plugins = manifest.experiment.plugins.updated(plugins)
    variants, varied, prepared = {}, {}, {}
    bases: dict[tuple[str, str | None], str] = {}  # A further version of a plug-in needs a name of its own.
    for name, by_pair in entries.items():
        entry = next(iter(by_pair.values()))
        experiment, suffix = entry.manifest.experiment, name.removeprefix(entry.cell.approach)
        key = experiment.plugin_keys(entry.cell).get(entry.base)
        is_further = key and any(base == entry.base for base, _ in bases)
        base = bases.setdefault(
            (entry.base, entry.version), f"{entry.base}@{entry.version}" if is_further else entry.base
        )
        if key:
            own_key = PluginKey(key.kind, key.name + base.removeprefix(entry.base))
            plugins = plugins.replaced(own_key, experiment.plugins.at(key))
        variant = experiment.variants.get(entry.cell.approach, Variant(base, entry.cell.approach, {}))
        variants[name] = replace(variant, approach=base, table=variant.table + suffix)
        for pair, (manifest, cell) in by_pair.items():
            varied[f"{pair}/{name}"] = replace(manifest.setup_of(cell), variant_of=base)
            if manifest.setup_name(cell) in manifest.prepared:
                prepared[f"{pair}/{name}"] = manifest.prepared_for(cell)
    first = manifests[0].experiment
    whole = replace(first, approaches=tuple(entries), setups=pairs, plugins=plugins, variants=variants, varied=varied)
    return Manifest(replace(whole, stop_when_decided=False), pairs | varied, prepared)
