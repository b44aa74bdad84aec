"""What is asked of SLURM's and PBS's commands, for which scripts stand in here."""

import os
from dataclasses import replace

import pytest

from onmar.jobs.schedulers import SCHEDULERS
from onmar.jobs.schedulers.base import Job, TaskState
from onmar.jobs.schedulers.profiles import load_site
from onmar.jobs.schedulers.sites import Site
from onmar.pipeline.common.errors import InputError

SLURM, PBS = SCHEDULERS["slurm"], SCHEDULERS["pbs"]
# As SLURM's commands choose a cluster: the flag, else the variable, else their own.
CLUSTER = "c=${SLURM_CLUSTERS:-home}; for a; do case $a in --clusters=*) c=${a#*=};; esac; done\n"


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    def write(name, body):
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)

    write("scontrol", CLUSTER + 'echo "ClusterName = $c"')
    return write


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path, 1, 4, "onmar-x", tmp_path, Site(), id="7")


def test_with_a_default_cluster_jobs_are_submitted_and_looked_for_on_that_one(command, job, monkeypatch):
    command("squeue", CLUSTER + '[ $c = far ] && echo "onmar-x|0|RUNNING|None"; exit 0')
    monkeypatch.setenv("SLURM_CLUSTERS", "far")
    site = load_site("generic")
    far = replace(job, site=site, cluster=SLURM.limits(site).cluster)
    assert "#SBATCH --clusters=far" in SLURM.script(far) and SLURM.states([far]) == {(1, 0): TaskState("running")}
    assert SLURM.states([replace(job, cluster="home")]) == {}
    monkeypatch.delenv("SLURM_CLUSTERS")
    assert SLURM.states([far]) == {(1, 0): TaskState("running")}


def test_sbatch_variables_that_have_no_effect_are_named(monkeypatch):
    monkeypatch.setenv("SBATCH_ACCOUNT", "mine")
    assert SLURM.cautions() == []
    monkeypatch.setenv("SBATCH_RESERVATION", "course")
    assert "SBATCH_RESERVATION" in SLURM.cautions()[0] and "SBATCH_ACCOUNT" not in SLURM.cautions()[0]


def test_a_trial_that_finds_no_node_is_in_doubt_only_if_a_node_that_would_fit_is_out(command, job):
    command("sbatch", "echo 'allocation failure: Requested node configuration is not available' >&2; exit 1")
    command("sinfo", "echo idle 2 64000; echo drain* 8 64000")
    assert not SLURM.refusal(job).certain and SLURM.refusal(replace(job, site=Site(cores=16))).certain


def test_a_pbs_subjob_that_has_exited_is_not_queued(command, job):
    command("qselect", 'case "$*" in *"-T -s X"*) echo "7[1].server 7[3].server";; *) echo "7[].server";; esac')
    found = PBS.states([replace(job, heard_from=frozenset({0, 1}))])
    assert found == {(1, 0): TaskState("running"), (1, 2): TaskState("queued")}
    command("qselect", "")
    assert PBS.states([job]) == {}


def test_the_cards_of_a_site_are_those_that_it_names_or_else_those_of_its_partition(command):
    command("sinfo", "echo gpu:v100:4 gpu:a100:2")
    assert "v100" in SLURM.gpu_models(Site(constraint="avx512", options={"gres": "gpu:2", "mem-per-gpu": "64G"}))
    assert "v100" not in SLURM.gpu_models(Site(constraint="a100", options={"gpus": 1}))
    assert "v100" not in SLURM.gpu_models(Site(options={"gres": "gpu:a100:2"}))


def test_a_slurm_task_that_cannot_start_as_it_is_counts_as_stuck(command, job):
    reasons = ["Priority", "QOSMaxJobsPerUserLimit", "PartitionTimeLimit", "QOSMaxWallDurationPerJobLimit"]
    command("squeue", "\n".join(f"echo 'onmar-x|{task}|PENDING|{reason}'" for task, reason in enumerate(reasons)))
    assert [state.stuck for state in SLURM.states([job]).values()] == [False, False, True, True]


def test_an_option_that_sbatch_would_complete_to_one_of_ours_is_refused(tmp_path):
    SLURM.check(tmp_path, Site(options={"nice": 5, "nodelist": "a", "time-min": 5}))
    with pytest.raises(InputError, match="would read it as array"):
        SLURM.check(tmp_path, Site(options={"arr": "1-3"}))
