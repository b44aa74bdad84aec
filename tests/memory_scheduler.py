"""A scheduler whose queue is a list. Nothing runs: a test says what becomes of each task."""

import time
from dataclasses import dataclass, field, replace

from onmar.jobs.schedulers.base import Allocation, Job, Limits, Refusal, SchedulerError, TaskState


@dataclass
class MemoryScheduler:
    array_size: int = 1000
    submit_limit: int = 10_000  # Of tasks in the queue.
    accepts: int = 10_000  # So many more submissions, whatever a trial said.
    answers: bool = True
    drained: bool = False
    needs_a_gpu: bool = False
    jobs: list[Job] = field(default_factory=list)
    tasks: dict[tuple[str, int], TaskState] = field(default_factory=dict)  # By the job's name and an index.
    requeued: int = 0
    can_requeue: bool = True
    kill_seconds: int = 30
    min_cores: int = 1  # Which only a trial or a submission shows.

    def alive(self):
        return [job for job in self.jobs if any(self._is_alive(job.name, task) for task in range(job.tasks))]

    def end(self, job, reason, tasks=None):
        for task in range(job.tasks) if tasks is None else tasks:
            self.tasks[job.name, task] = TaskState("ended", reason)

    def _is_alive(self, name, task):
        return self.tasks[name, task].state != "ended"

    def check(self, root, site):
        pass

    def cautions(self):
        return []

    def limits(self, site):
        return Limits("memory", self.array_size)

    def places_left(self, site):
        return None

    def script(self, job):
        return f"{job.tasks} tasks after {list(job.after)}"

    def refusal(self, job):
        if job.tasks + sum(self._is_alive(*task) for task in self.tasks) > self.submit_limit:
            return Refusal("over the submit limit")
        if job.site.cores < self.min_cores:
            return Refusal("too few cores")
        if self.needs_a_gpu and not job.site.gpus:
            return Refusal("this partition is for GPU jobs")
        return Refusal("the nodes are drained", certain=False) if self.drained else None

    def submit(self, job):
        refusal = self.refusal(job)
        if job.tasks > self.array_size or not self.accepts or (refusal and refusal.certain):
            raise SchedulerError("the job was refused")
        self.accepts -= 1
        self.jobs.append(replace(job, id=str(len(self.jobs) + 1)))
        self.tasks |= {(job.name, task): TaskState("queued", "Priority") for task in range(job.tasks)}
        return self.jobs[-1].id

    def states(self, jobs):
        if not self.answers:
            raise SchedulerError("the controller is down")
        numbers = {job.name: job.number for job in jobs}
        return {(numbers[name], task): state for (name, task), state in self.tasks.items() if name in numbers}

    def obituaries(self, job):
        return {}

    def log(self, job, task):
        return job.home / f"task-{task}.log"

    def cancel(self, job):
        self.end(job, "CANCELLED")

    def allocation(self, site):
        return Allocation(site.cores, time.time())

    def warning_time(self):
        return None

    def requeue_self(self):
        self.requeued += 1

    def gpu_models(self, site):
        return ""
