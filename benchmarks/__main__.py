"""python -m benchmarks [NAME ...]: measure, and rewrite those sections of docs/benchmarks.md."""

import inspect
import os
import re
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from onmar.jobs.execution.processes import use_one_thread
from onmar.pipeline.common import provenance
from onmar.pipeline.common.formatting import count
from onmar.pipeline.common.resources import available_cores

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
NAMES = (
    "learned",
    "learned_cnn",
    "no_policy",
    "raced",
    "price",
    "cnn",
    "pretrained",
    "tuner",
    "streams",
    "autogluon",
    "portfolio",
    "templates",
    "real_tables",
    "million",
    "grid",
    "estimate",
    "verdicts",
    "stopping",
    "stopping_replayed",
)
# These are only printed. They watch onmar's own speed, and leave a user nothing to choose.
CHECKS = ("trial_speed", "tuner_costs", "long_stream", "landscape", "epoch", "report")
_HEAD = """# Benchmarks

`make bench FLAGS=NAME` measures one section again and rewrites it. Some need [real data](development.md#real-data).
Every ratio compares times from one machine, with one thread in each process. Differences are in points, with paired 95%
intervals, unless a section says otherwise. [The glossary](glossary.md) explains the terms.

*Development data* is data that we looked at while we chose onmar's designs and defaults, so a score on it may flatter
onmar. We saw no score on *held-out* data until those were fixed. An interval over runs holds for that dataset alone,
since the runs split the same examples.
"""


def main(names: list[str]) -> None:
    use_one_thread()
    known = NAMES + CHECKS
    if unknown := set(names) - set(known):
        sys.exit(f"no benchmark {', '.join(unknown)}; choose from {', '.join(known)}")
    for name in names or known:
        module = import_module(f"benchmarks.{name}")
        title, _, method = inspect.cleandoc(module.__doc__ or "").partition("\n\n")
        with tempfile.TemporaryDirectory(prefix="onmar-bench-") as scratch:
            figures = module.measure(Path(os.environ.get("ONMAR_BENCH_OUT") or scratch) / name)
        machine = f"{count(available_cores(), 'core')} of {provenance.cpu_model()}"
        section = f"## {title.rstrip('.')}\n\n{method}\n\n{figures}\n\n`make bench FLAGS={name}`, on {machine}.\n"
        print(section, flush=True)
        stored = re.split(r"\n(?=## )", PAGE.read_text())[1:] if PAGE.exists() else []
        sections = {re.findall(r"FLAGS=(\w+)`", text)[-1]: text for text in [*stored, section]}
        PAGE.write_text("\n".join([_HEAD, *(sections[each] for each in NAMES if each in sections)]))


if __name__ == "__main__":
    main(sys.argv[1:])
