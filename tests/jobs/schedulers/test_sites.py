import pytest

from onmar.jobs.schedulers.profiles import load_site
from onmar.pipeline.common.errors import InputError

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
        ({"scheduler": "slrum"}, "did you mean 'slurm'"),
        ({"cluster": "one,two"}, "several clusters"),
        ({"options": {"mem-per-cpu": "lots"}}, "not an amount of memory"),
        ({"options": {"mem-per-gpu": "1G"}}, "needs a request for GPUs"),
        ({"options": {"mem-per-gpu": "1G", "mem-per-cpu": "1G", "gpus": 1}}, "not both"),
    ],
)
def test_a_bad_site_is_refused(tmp_path, keys, cause):
    with pytest.raises(InputError, match=cause):
        site(tmp_path, **keys)


@pytest.mark.parametrize(
    ("options", "gigabytes"),
    [
        ({"mem-per-cpu": "2G"}, 8),
        ({"mem-per-cpu": 1024}, 4),
        ({"mem-per-gpu": "16G", "gpus": 2}, 32),
        ({"mem-per-gpu": "16G", "gres": "tmp:50,gpu:a100:3"}, 48),
        ({"mem-per-gpu": "16G", "gres": "gpu:a100"}, 16),
        ({"mem-per-gpu": "16G", "gpus-per-node": "v100:2"}, 32),
    ],
)
def test_the_memory_of_a_task_follows_from_its_cores_or_gpus(tmp_path, options, gigabytes):
    own = site(tmp_path, cores=4, options=options)
    assert own.memory_bytes == gigabytes * 2**30
    assert own.changed(memory="96G").memory_bytes == 96 * 2**30 and own.changed(memory="none").memory_bytes is None


def test_a_file_replaces_the_way_that_its_base_asks_for_memory(tmp_path):
    write_toml(tmp_path / "base.toml", options={"mem-per-cpu": "2G", "gpus": 1})
    assert site(tmp_path, base="base.toml", memory="5G").memory_of_a_task == "5120M"
    assert site(tmp_path, base="base.toml", options={"mem-per-gpu": "3G"}).memory_bytes == 3 * 2**30


def test_a_site_without_its_gpus_keeps_its_other_resources(tmp_path):
    own = site(tmp_path, options={"gres": "gpu:1,tmp:50", "gres-flags": "enforce-binding", "nice": 5})
    assert own.without_gpus().options == {"gres": "tmp:50", "nice": 5}
