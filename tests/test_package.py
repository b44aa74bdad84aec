import re
import shutil
import sys
import zipfile

import pytest

from support import ROOT, call

FOLDERS = ("pipeline", "jobs", "analysis", "experiments", "slurm_templates")


def test_the_wheel_holds_every_module_and_shipped_file(tmp_path):
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    expected = {f"onmar/{path.relative_to(tmp_path)}" for path in tmp_path.rglob("*") if path.is_file()}
    for path in (path for path in ROOT.iterdir() if path.name in ("pyproject.toml", "README.md", "LICENSE")):
        shutil.copy(path, tmp_path)
    call(sys.executable, "-c", "from setuptools.build_meta import build_wheel; build_wheel('dist')", cwd=tmp_path)
    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if "dist-info" not in name} == expected


@pytest.mark.parametrize(
    ("folder", "forbidden"), [("pipeline", "jobs|analysis"), ("analysis", "jobs"), ("jobs", "analysis")]
)
def test_imports_point_one_way(folder, forbidden):
    pattern = re.compile(rf"(from \.+|from onmar\.|import onmar\.)({forbidden})\b")
    importers = {path.name for path in (ROOT / folder).rglob("*.py") if pattern.search(path.read_text())}
    assert importers == ({"cli.py"} if folder == "jobs" else set())


@pytest.mark.parametrize(
    ("module", "heavy"),
    [
        ("onmar.jobs.cli", ["torch", "sklearn", "scipy", "pandas"]),
        ("onmar.analysis.report, onmar.analysis.from_folder", ["torch"]),
    ],
)
def test_plan_status_and_report_leave_the_heavy_libraries_alone(module, heavy):
    loaded = call(sys.executable, "-c", f"import sys, {module}; print(*sys.modules)").stdout.split()
    assert not set(heavy) & set(loaded)


def test_links_in_the_docs_hold():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    for page in pages:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", path.read_text())
                assert anchor in [re.sub(r"[^\w -]", "", line.lower()).replace(" ", "-") for line in headings], anchor
