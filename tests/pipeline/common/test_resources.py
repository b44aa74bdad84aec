import pytest

from onmar.pipeline.common import resources


@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/job/step\n", {"job/step/memory.max": "max", "job/memory.max": "1000", "memory.max": "9000"}),
        ("0::/\n", {"memory.max": "1000"}),
        ("5:cpu,cpuacct:/a\n4:memory:/job\n", {"memory/job/memory.limit_in_bytes": "1000"}),
    ],
)
def test_the_tightest_cgroup_limits_memory(tmp_path, monkeypatch, own, files):
    monkeypatch.setattr(resources, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(resources, "_GROUPS", tmp_path)
    (tmp_path / "own").write_text(own)
    assert resources.available_memory() > 2**20
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert resources.available_memory() == 1000


def test_a_cpu_quota_limits_the_cores(tmp_path, monkeypatch):
    monkeypatch.setattr(resources, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(resources, "_GROUPS", tmp_path)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64))
    (tmp_path / "own").write_text("0::/\n")
    for text, cores in (("max 100000", 64), ("250000 100000", 3)):
        (tmp_path / "cpu.max").write_text(text)
        assert resources.available_cores() == cores
