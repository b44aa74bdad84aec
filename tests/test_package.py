import ast
import os
import re
import shutil
import sys
import tomllib
import zipfile
from graphlib import TopologicalSorter
from importlib.util import resolve_name

import pytest

from support import ROOT, call, experiment

CODE = ("pipeline", "jobs", "analysis")
FOLDERS = (*CODE, "experiments", "slurm_templates")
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
    done = call(
        sys.executable,
        "-c",
        script,
        "run",
        experiment(tmp_path, timesteps=2, generations=1),
        "--out",
        "x",
        cwd=tmp_path,
        env=environment,
    )
    assert done.stdout.startswith(str(site)) and (tmp_path / "x/report/index.html").exists()


def modules():
    paths = [path for folder in CODE for path in (ROOT / folder).rglob("*.py")]
    return {".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path for path in paths}


def imports():
    """Each module's imports of our others, those inside functions too."""
    known = modules()
    graph = {name: set() for name in known}
    for name, path in known.items():
        package = name if path.name == "__init__.py" else name.rpartition(".")[0]
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                assert not any(alias.name.startswith("onmar") for alias in node.names), name
            elif isinstance(node, ast.ImportFrom):
                source = resolve_name("." * node.level + (node.module or ""), f"onmar.{package}").removeprefix("onmar.")
                for alias in node.names:
                    graph[name] |= {f"{source}.{alias.name}"} & known.keys() or {source} & known.keys()
    return graph


def package_of(module):
    return ".".join(module.split(".")[:2])


def test_there_is_no_import_cycle_between_modules_or_between_packages():
    graph = imports()
    packages = {package_of(name): set() for name in graph}
    for name, imported in graph.items():
        packages[package_of(name)] |= set(map(package_of, imported)) - {package_of(name)}
    assert "pipeline.engine" in packages["jobs.work"] and not packages["pipeline.common"]
    for each in (graph, packages):
        TopologicalSorter(each).prepare()  # Raises CycleError, which names the cycle.


def test_only_the_command_line_uses_analysis_and_nothing_uses_jobs():
    crossings = {
        (package_of(name), other.partition(".")[0])
        for name, imported in imports().items()
        for other in imported
        if other.partition(".")[0] not in ("pipeline", name.partition(".")[0])
    }
    assert crossings == {("jobs.cli", "analysis")}


@pytest.mark.parametrize("folder", CODE)
def test_few_modules_lie_loose(folder):
    assert len(list((ROOT / folder).glob("*.py"))) <= 8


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

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = bounds(project["dependencies"] + project["optional-dependencies"]["optuna"])
    listed = bounds(re.findall(r"(?m)^ +- (.*)", (ROOT / "environment.yml").read_text()))
    assert {name: bound for name, bound in listed.items() if name not in ("python", "pip")} == wanted
