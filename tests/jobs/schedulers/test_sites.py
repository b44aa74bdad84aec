import pytest

from onmar.jobs.planning.packing import Packer
from onmar.jobs.schedulers.sites import Site, load_site
from onmar.pipeline.common.errors import InputError
from onmar.pipeline.experiment.cell import Cell

from support import ROOT, write_toml


def site(tmp_path, **keys):
    return load_site(str(write_toml(tmp_path / "site.toml", **keys)))


@pytest.mark.parametrize("file", sorted(ROOT.glob("slurm_templates/*.toml")), ids=lambda file: file.stem)
def test_every_shipped_site_loads(file):
    assert load_site(file.stem).memory_bytes >= 2**33


@pytest.mark.parametrize(
    ("text", "minutes"), [("12h", 720), ("1-12:00:00", 2160), ("2-00", 2880), ("00:30:00", 30), ("1.5 Days", 2160)]
)
def test_times_as_people_write_them(tmp_path, text, minutes):
    assert site(tmp_path, time=text).minutes == minutes


def test_a_site_builds_on_another_and_on_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("SBATCH_QOS", "guest")
    own = site(tmp_path, base="utah-chpc-guest", memory="2 GB")
    assert (own.account, own.qos, own.memory_bytes) == ("owner-guest", "guest", 2**31)
    with pytest.raises(InputError, match="needs your partition"):
        own.check_complete()


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"time": "12:00"}, "not a clear length"),
        ({"memory": 64}, "with its unit"),
        ({"partiton": "a"}, "did you mean 'partition'"),
        ({"account": "a\n#SBATCH --wrap"}, "line break"),
        ({"options": {"array": "1-3"}}, "set by onmar"),
        ({"base": "site.toml"}, "leads back"),
    ],
)
def test_a_bad_site_is_refused(tmp_path, keys, cause):
    with pytest.raises(InputError, match=cause):
        site(tmp_path, **keys)


def test_tasks_come_out_equally_long_and_respect_memory():
    cells = [Cell("a", dataset, "b", run) for dataset in "xy" for run in range(40)]
    packer = Packer(
        Site(cores=4, memory="10G", max_tasks=5), {"a/x/b": 9000, "a/y/b": 600}, {"a/x": 2**29, "a/y": 2**32}
    )
    tasks = packer.pack(cells, packer.task_count(cells))
    loads = [sum(map(packer.load, task)) for task in tasks]
    assert len(tasks) == 5 and max(loads) < 1.02 * min(loads)
    assert sorted(cell for task in tasks for cell in task) == sorted(cells)
    assert (packer.at_once(cells[0]), packer.at_once(cells[-1])) == (4, 2)
    with pytest.raises(InputError, match="raise the site's `memory`"):
        Packer(Site(memory="1G"), packer.seconds, packer.memory).check_memory(cells)
