"""What runs in a worker. It imports little, so that a new process starts quickly."""

import traceback
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

from .functions import Done, Functions, Order, copied
from .packing import packed, unpacked

inherited: dict[str, Functions] = {}  # What the tuner's own workers were forked with.


@dataclass(frozen=True)
class Job:
    """Where the worker is another process, the functions and the state are bytes."""

    name: str  # Dask takes two equal jobs for one, and would give a second try the first one's failure.
    functions: Functions | bytes | str  # Text names them in `inherited`.
    saved: Any
    order: Order | None  # Without one, the job only shows that workers answer.


class Raised(NamedTuple):
    """An exception of the user's code. Any that the executor itself raises means that a worker was lost."""

    error: BaseException | None  # None if it does not survive pickling.
    text: str


def run_in_a_thread(job: Job) -> Done | Raised | None:
    assert isinstance(job.functions, Functions)
    try:
        return job.order and job.functions.take(lambda: copied(job.saved), job.order)
    except Exception as error:
        return Raised(error, "")


def run_in_a_process(job: Job) -> bytes:
    try:
        functions = inherited[job.functions] if isinstance(job.functions, str) else unpacked(cast(bytes, job.functions))
        return packed(job.order and functions.take(lambda: unpacked(job.saved), job.order))
    except Exception as error:
        text = traceback.format_exc()
        try:
            return packed(Raised(copied(error), text))  # What cannot be copied could not be unpickled either.
        except Exception:
            return packed(Raised(None, text))
