import os
import re
import shutil
import sys
import tomllib
import zipfile

import pytest

from support import ROOT, call, experiment

FOLDERS = ("pipeline", "jobs", "analysis", "experiments", "slurm_templates")
CONDA_NAMES = {
    "matplotlib-base": "matplotlib",
    "py-xgboost": "xgboost",
    "xgboost-cpu": "xgboost",
    "pytorch-cpu": "torch",
}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    home = tmp_path_factory.mktemp("source")
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, home / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, home)
    call(sys.executable, "-c", "from setuptools.build_meta import build_wheel; build_wheel('dist')", cwd=home)
    return next(home.glob("dist/*.whl"))


def test_the_wheel_holds_every_module_and_shipped_file(wheel):
    home = wheel.parents[1]
    expected = {
        f"onmar/{path.relative_to(home)}" for name in FOLDERS for path in (home / name).rglob("*") if path.is_file()
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if "dist-info" not in name} == expected


def test_the_wheel_runs_beside_a_users_own_pipeline_jobs_and_analysis(wheel, tmp_path):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site := tmp_path / "site")
    for name in FOLDERS:
        (tmp_path / f"{name}.py").write_text("raise SystemExit('shadowed')")
    script = "from onmar.jobs import cli; print(cli.__file__); cli.main()"
    environment = os.environ | {"PYTHONPATH": str(site)}
    done = call(sys.executable, "-c", script, "run", experiment(tmp_path), "--out", "x", cwd=tmp_path, env=environment)
    assert done.stdout.startswith(str(site)) and (tmp_path / "x/report/index.html").exists()


@pytest.mark.parametrize(
    ("folder", "forbidden"), [("pipeline", "jobs|analysis"), ("analysis", "jobs"), ("jobs", "analysis")]
)
def test_imports_point_one_way(folder, forbidden):
    pattern = re.compile(rf"(from \.+|from onmar\.|import onmar\.)({forbidden})\b")
    importers = {path.name for path in (ROOT / folder).rglob("*.py") if pattern.search(path.read_text())}
    assert importers == ({"experiments.py"} if folder == "jobs" else set())


@pytest.mark.parametrize(
    ("module", "heavy"),
    [
        ("onmar.jobs.cli.experiments", ["torch", "sklearn", "scipy", "pandas"]),
        ("onmar.analysis.page.report, onmar.analysis.loading.from_folder", ["torch"]),
    ],
)
def test_plan_status_and_report_leave_the_heavy_libraries_alone(module, heavy):
    loaded = call(sys.executable, "-c", f"import sys, {module}; print(*sys.modules)").stdout.split()
    assert not set(heavy) & set(loaded)


def test_the_conda_environment_has_the_dependencies_of_pyproject():
    def bounds(lines):
        matches = [re.match(r"([\w-]+) ?(>=[\w.,<]+)?", line) for line in lines]
        return {CONDA_NAMES.get(match[1], match[1]).replace("_", "-"): match[2] for match in matches}

    wanted = bounds(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    listed = bounds(re.findall(r"(?m)^ +- (.*)", (ROOT / "environment.yml").read_text()))
    assert {name: bound for name, bound in listed.items() if name not in ("python", "pip")} == wanted
