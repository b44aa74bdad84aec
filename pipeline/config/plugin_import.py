"""Importing a plug-in, from the user's files or from a folder's copy of them."""

import hashlib
import inspect
import site
import sys
import sysconfig
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module, util
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from ..common.errors import InputError, unknown
from ..common.formatting import some
from .plugin_source import Address, Snapshot, single_file_digest


@dataclass(frozen=True)
class Loaded:
    object: Any
    digest: str  # Of the one file that defines it.


@cache
def load(source: str, folder: str, copy: Path | None) -> Loaded:
    address = Address.of(source, folder)
    home = address.home
    if copy:
        snapshot = Snapshot.read(copy)
        address = Address.of(snapshot.source, str(copy))
        _COPIES.prefer(copy, home, snapshot)
    file = address.home / address.file if address.file else None
    if file and not file.is_file():
        raise InputError(f"plug-in {source}: {file} is not a file")
    if str(home) not in sys.path:
        sys.path.append(str(home))  # Last, so that a file of the user's shadows no library.
    try:
        module = _module_of(file, home / file.name) if file else import_module(address.module or "")
    except (Exception, SystemExit) as error:
        theirs = str(home), str(address.home)
        frames = [each for each in traceback.extract_tb(error.__traceback__) if each.filename.startswith(theirs)]
        where = f" at {frames[-1].filename}, line {frames[-1].lineno}" if frames else ""
        raise InputError(f"plug-in {source}: importing it raised {type(error).__name__}{where}: {error}") from None
    name, found = _object_in(module, address.name, source)
    path = getattr(inspect.getmodule(found) or module, "__file__", None)
    return Loaded(found, single_file_digest(name, Path(path).read_bytes() if path else b""))


def _object_in(module: ModuleType, name: str | None, source: str) -> tuple[str, Any]:
    own = [
        name
        for name, value in vars(module).items()
        if callable(value) and getattr(value, "__module__", None) == module.__name__ and not name.startswith("_")
    ]
    if not name:
        if len(own) != 1:
            raise InputError(f'plug-in {source}: it defines {some(own) or "nothing"}; write "{source}:NAME"')
        name = own[0]
    found = getattr(module, name, None)
    if not callable(found):
        raise InputError(f"plug-in {source}: {unknown('class or function', name, own)}")
    return name, found


@cache
def _module_of(file: Path, original: Path) -> ModuleType:
    """Under a name of its own, since the file may well be called random.py."""
    name = f"onmar_plugin_{hashlib.sha256(bytes(original)).hexdigest()[:10]}"
    spec = _spec(name, file, original)
    module = sys.modules[name] = util.module_from_spec(spec)
    assert spec.loader
    spec.loader.exec_module(module)
    return module


class _FromSource(SourceFileLoader):
    """Cached bytecode can miss an edit that was made within a second."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


def _spec(name: str, file: Path, original: Path) -> ModuleSpec:
    """`__file__` stays the user's own while that is there, since a plug-in may look for data beside it."""
    seen_as = original if _exists(original) else file
    below = [str(seen_as.parent)] if file.name == "__init__.py" else None
    spec = util.spec_from_file_location(
        name, seen_as, loader=_FromSource(name, str(file)), submodule_search_locations=below
    )
    assert spec
    return spec


def _exists(path: Path) -> bool:
    try:
        return path.is_file()
    except PermissionError:  # The folder came from another user.
        return False


class _Copies:
    """A finder that gives a copy's modules in the place of the user's own. A library of the same name still wins."""

    def __init__(self) -> None:
        self._places: dict[str, tuple[Path, Path, str]] = {}  # By module: the copy, the user's home and the file.

    def prefer(self, copy: Path, home: Path, snapshot: Snapshot) -> None:
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)
        for file in snapshot.files:
            names = file.removesuffix(".py").removesuffix("/__init__").split("/")
            self._places[".".join(names)] = copy, home, file
            for length in range(1, len(names)):  # A package need not have an __init__.py.
                self._places.setdefault(".".join(names[:length]), (copy, home, ""))
            loaded = getattr(sys.modules.get(".".join(names)), "__loader__", None)
            if _is_another_version(loaded, home / file, snapshot.files[file]):
                del sys.modules[".".join(names)]

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self._places or name in sys.builtin_module_names:
            return None
        copy, home, file = self._places[name]
        usual = PathFinder.find_spec(name, path)
        if usual and usual.origin and Path(usual.origin) != home / file and _is_installed(Path(usual.origin)):
            return None
        if file:
            return _spec(name, copy / file, home / file)
        package = ModuleSpec(name, None, is_package=True)
        package.submodule_search_locations = [str(home.joinpath(*name.split(".")))]
        return package


def _is_installed(path: Path) -> bool:
    places = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return any(map(path.is_relative_to, places))


def _is_another_version(loader: object, original: Path, content: bytes) -> bool:
    """Of a module that is imported already: whether it is the user's own file, or another copy that differs."""
    if isinstance(loader, _FromSource):
        return Path(loader.path).read_bytes() != content
    return isinstance(loader, SourceFileLoader) and Path(loader.path) == original


_COPIES = _Copies()
