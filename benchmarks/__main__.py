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
    "learners",
    "raced",
    "price",
    "guarded",
    "cnn",
    "long_cnn",
    "pretrained",
    "tuner",
    "tuner_costs",
    "streams",
    "long_stream",
    "autogluon",
    "portfolio",
    "templates",
    "million",
    "grid",
    "landscape",
    "epoch",
    "record",
    "estimate",
    "report",
    "verdicts",
    "stopping",
    "stopping_replayed",
)
_HEAD = """# Benchmarks

Each section says what was measured and how. `make bench` measures everything again and rewrites this page, and
`make bench FLAGS=NAME` does so for one section. Every ratio compares times from one machine, with one thread in each
process. The sections that use real photographs, clips or tables read them from the folder that `ONMAR_TEST_DATA` names
(see [Development](development.md)).

"A GA of 10 by 3" has a population of 10 and runs for 3 generations. A *point* is 0.01 of accuracy.

*Development data* is data that we looked at while we chose onmar's designs and defaults. A score on it may flatter
onmar, even with a new seed. An interval over runs holds for that dataset alone, since the runs split the same examples.
"""


def main(names: list[str]) -> None:
    use_one_thread()
    if unknown := set(names) - set(NAMES):
        sys.exit(f"no benchmark {', '.join(unknown)}; choose from {', '.join(NAMES)}")
    for name in names or NAMES:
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
