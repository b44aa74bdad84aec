"""Which version of each plug-in a folder runs. It keeps the one that its cells began with, unless the user asks."""

import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from ...pipeline.common.errors import InputError
from ...pipeline.common.terminal import print_warnings
from ...pipeline.config.plugin_source import Snapshot
from ...pipeline.config.plugins import Plugin, PluginKey
from ...pipeline.storage.folder import Folder
from ...pipeline.storage.manifest import Manifest


@dataclass(frozen=True)
class Wishes:
    redo: Collection[str] = ()  # As the user names the approaches.
    mix_versions: bool = False
    as_submitted: bool = False  # Whether edits since the last submission are to be left alone.


def with_copies(
    folder: Folder, manifest: Manifest, begun: Mapping[PluginKey, str], wishes: Wishes, *, write: bool
) -> Manifest:
    """`begun` has the version of each plug-in whose cells have started. With `write`, new copies are made."""
    experiment = manifest.experiment
    plugins, digests = experiment.plugins, dict(manifest.digests)
    for key, names in experiment.plugins_in_use().items():
        plugin = plugins.at(key)
        if wishes.as_submitted and plugin.version:
            continue
        version, snapshot = _chosen(folder, manifest, key, begun.get(key), wishes)
        if snapshot and write:
            snapshot.write(folder.plugins / version)
        is_kept = _copy(folder, version) is not None
        plugins = plugins.replaced(key, plugin.kept_in(folder.plugins, version) if is_kept else plugin.at_its_source())
        digests |= dict.fromkeys(names, version)
    return replace(manifest.with_plugins(plugins), digests=digests)


def _chosen(
    folder: Folder, manifest: Manifest, key: PluginKey, begun: str | None, wishes: Wishes
) -> tuple[str, Snapshot | None]:
    """The version, and its files if they are still to be copied."""
    plugin = manifest.experiment.plugins.at(key)
    latest = plugin.snapshot()
    if latest is None and plugin.version:  # The user's files are gone, as for a co-author.
        Snapshot.read(folder.plugins / plugin.version)
        return plugin.version, None
    kept = _copy(folder, begun) if begun else None
    if begun and kept and kept == latest:
        return begun, None
    if begun and not kept and (begun == _digest(plugin, latest) or begun == plugin.at_its_source().digest()):
        return begun, latest
    if not begun or wishes.mix_versions:
        version = _digest(plugin, latest)
        return version, None if _copy(folder, version) else latest

    cure = f"To use the new one, add {_redo(key)}. To keep the finished cells beside new ones, add --mix-versions."
    if kept and latest and kept.settings != latest.settings:
        raise InputError(
            f"{folder.root} holds cells for which {key.name} had {json.dumps(kept.settings)}, and it now has "
            f"{json.dumps(latest.settings)}. {cure} A variant can also try other options."
        )
    subject = key.name if latest is None else f"the code of {key.name}"  # A library's options may have changed.
    changed = f"{subject} has changed since cells in {folder.root} were begun with it"
    if kept:
        print_warnings([f"{changed}, so the folder goes on with its copy of the earlier version. {cure}"])
    elif _has_work_left(folder, manifest, key):
        raise InputError(f"{changed}, and the folder has no copy of the earlier version. {cure}")
    else:
        print_warnings([f"{changed}. {cure}"])
    return begun, None


def _digest(plugin: Plugin, latest: Snapshot | None) -> str:
    """A plug-in that is installed as a library has no files to copy."""
    return latest.digest if latest else plugin.at_its_source().digest()


def _copy(folder: Folder, version: str) -> Snapshot | None:
    with suppress(InputError):
        return Snapshot.read(folder.plugins / version)
    return None


def _redo(key: PluginKey) -> str:
    if key.kind == "approaches":
        return f"--redo {key.name} to `onmar run` or `onmar submit`"
    return "--redo for each approach that uses it to `onmar run` or `onmar submit`, or give another --out folder"


def _has_work_left(folder: Folder, manifest: Manifest, key: PluginKey) -> bool:
    experiment = manifest.experiment
    users = {cell for cell in experiment.first_runs() if key in experiment.plugin_keys(cell).values()}
    return any(cell._replace(run=0) in users and not folder.is_done(cell) for cell in experiment.cells())
