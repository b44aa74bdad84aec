"""What a cell was computed with."""

import hashlib
import platform
import re
from functools import cache
from importlib import metadata
from pathlib import Path

# Those whose version can change a score. av and pillow decode and resize the data.
_LIBRARIES = (
    "onmar",
    "numpy",
    "scipy",
    "scikit-learn",
    "xgboost",
    "xgboost-cpu",
    "pflacco",
    "torch",
    "torchvision",
    "optuna",
    "river",
    "av",
    "pillow",
)


@cache
def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in _LIBRARIES:
        try:
            found[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            continue
    return found


@cache
def code() -> str:
    """Changes with any source file of the pipeline, committed or not, and with any library that computes.

    It is only recorded, so that a report can warn of a mixture. No stored work is refused or redone because of it.
    """
    digest = hashlib.sha256(repr(versions()).encode())
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(source.read_bytes())
    return f"{versions().get('onmar')}-{digest.hexdigest()[:10]}"


@cache
def cpu_model() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return model[1].strip() if model else platform.processor() or platform.machine()


def joined(earlier: str, *now: str) -> str:
    """A cell that was resumed under other code, or on another CPU, names each."""
    return " + ".join(dict.fromkeys([*filter(None, earlier.split(" + ")), *now]))
