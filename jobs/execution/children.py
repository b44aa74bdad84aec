"""Calling the user's code, which may hang, crash or exit, without sharing its fate."""

import signal
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection, wait
from multiprocessing.context import ForkServerContext, SpawnContext
from typing import Any, TypeVar

from ...pipeline.common.formatting import duration
from .events import Failed
from .processes import STOP_SIGNALS, describe_exit, kill_descendants
from .worker import failure_of

Answer = TypeVar("Answer")


class NoAnswer(Exception):
    """The message says what the call did instead, as in "had not ended after 60 s"."""


def call_in_a_child(
    context: ForkServerContext | SpawnContext, calls: Sequence[Callable[[], Answer]], patience: float | None
) -> Iterator[Answer]:
    """One child makes the calls in turn. It has `patience` seconds for each, or with None as long as it takes."""
    reader, writer = context.Pipe(duplex=False)
    process = context.Process(target=_answer, args=(calls, writer))
    process.start()
    writer.close()
    try:
        for _ in calls:
            if not wait([reader, process.sentinel], patience):
                raise NoAnswer(f"had not ended after {duration(patience or 0)}")
            try:
                if not reader.poll():
                    raise EOFError
                answer = reader.recv()
            except EOFError:
                process.join(patience)
                raise NoAnswer(f"ended its process ({describe_exit(process.exitcode or 0)})") from None
            if isinstance(answer, Failed):
                raise NoAnswer(f"failed ({answer.cause})")
            yield answer
    finally:
        if process.is_alive():
            kill_descendants(process.pid)
            process.kill()
        process.join()
        reader.close()


def _answer(calls: Sequence[Callable[[], Any]], pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    try:
        for call in calls:
            pipe.send(call())
    except (Exception, SystemExit) as error:
        pipe.send(failure_of(error))
