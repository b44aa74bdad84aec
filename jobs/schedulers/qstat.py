"""What PBS's `qstat -f` says of jobs, queues and the server. All of it is optional: a site may hide any of it."""

import os
import pwd
import re
from contextlib import suppress

from .base import SchedulerError, call

Attributes = dict[str, str]
GONE = re.compile(r"Unknown Job Id|Job has finished")  # Without job history, and with it.


def records(*arguments: str) -> dict[str, Attributes]:
    """By the name of the job, queue or server. This reads the text form, since older releases have no JSON."""
    found: dict[str, Attributes] = {}
    attributes: Attributes = {}
    unwrapped = call("qstat", "-f", *arguments).replace("\n\t", "")
    for line in unwrapped.splitlines():
        if heading := re.fullmatch(r"(?:Job Id|Queue|Server): (\S+)\s*", line):
            attributes = found[heading[1]] = {}
        elif pair := re.fullmatch(r" +(\S+) = (.*)", line):
            key, value = pair.groups()
            # A limit has one line for each user or group that it names.
            attributes[key] = f"{attributes[key]},{value}" if key in attributes else value
    return found


def attributes_of(*arguments: str) -> Attributes:
    """Of one job, queue or server. Empty if qstat cannot say."""
    with suppress(SchedulerError):
        return next(iter(records(*arguments).values()), {})
    return {}


def has_ended(job_id: str) -> bool:
    """False if PBS does not answer."""
    try:
        return any(job.get("job_state") in ("E", "F") for job in records(job_id).values())
    except SchedulerError as error:
        return bool(GONE.search(str(error)))


def places_left(attributes: Attributes, queue: str | None) -> int | None:
    """Under the user's own `max_queued`, in a queue or else on the whole server. Each live subjob takes a place."""
    limits = dict(re.findall(r"\[u:([^=\]]+)=(\d+)\]", attributes.get("max_queued", "")))
    if not limits:
        return None
    try:
        user = pwd.getpwuid(os.getuid()).pw_name
        limit = int(limits.get(user) or limits["PBS_GENERIC"])
        mine = ["qselect", "-u", user, *(["-q", queue] if queue else []), "-T"]
        return limit - len(call(*mine).split()) + len(call(*mine, "-s", "X").split())
    except (KeyError, SchedulerError):
        return None
