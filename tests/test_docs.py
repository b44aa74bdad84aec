import re
import shlex
import shutil

import pytest
from PIL import Image

from onmar.jobs.cli import app
from onmar.jobs.schedulers.sites import Site, load_site
from onmar.pipeline.applications import APPLICATIONS
from onmar.pipeline.config.settings import DatasetSettings, PluginSettings
from onmar.pipeline.experiment.file import _File, load_experiment

from support import ROOT, UNREPORTED, call, loans

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TEXT = "\n".join(page.read_text() for page in PAGES)


def blocks(language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", TEXT)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """With the files that the examples name, and the README's first run, made smaller."""
    folder = tmp_path_factory.mktemp("home")
    loans(folder / "loans.csv")
    (folder / "new-images").mkdir()
    Image.new("L", (8, 8)).save(folder / "new-images/blank.png")
    call(*UNREPORTED, "init", cwd=folder)
    file = folder / "experiment.toml"
    file.write_text(file.read_text().replace("runs = 10", "runs = 1").replace("timesteps = 20", "timesteps = 4"))
    call(*UNREPORTED, "run", file, "--out", "runs/first", cwd=folder)
    return folder


def test_the_python_examples_run(home, monkeypatch, capsys):
    monkeypatch.chdir(home)
    for block in blocks("python"):
        exec(block, {})
        assert capsys.readouterr().out


def test_the_commands_run_and_the_make_targets_exist(home, monkeypatch, onmar):
    monkeypatch.chdir(home)
    lines = [shlex.split(line, comments=True) for block in blocks("sh") for line in block.splitlines()]
    ours = [words[1:] for words in lines if words[:1] == ["onmar"] and words[1] not in ("init", "run")]
    assert len(ours) >= 5
    for words in ours:
        assert onmar(*words)[0] == 0, words
    targets = re.search(r"\.PHONY:(.*)", (ROOT / "Makefile").read_text())[1].split()
    assert {words[1] for words in lines if words[:1] == ["make"]} <= set(targets)


def test_the_toml_examples_are_valid(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)
    for block in blocks("toml"):
        (file := tmp_path / "example.toml").write_text(block)
        assert load_experiment(str(file)).cells() if "applications" in block else load_site(str(file)).account


def test_every_key_and_command_is_documented():
    tables = [_File, DatasetSettings, PluginSettings, Site, *(each.settings for each in APPLICATIONS.values())]
    assert [key for table in tables for key in table.model_fields if not re.search(rf"`\[?{key}\b", TEXT)] == []
    groups = [app, *(group.typer_instance for group in app.registered_groups)]
    names = [
        each.callback.__name__ for group in groups for each in group.registered_commands if each.hidden is not True
    ]
    assert [name for name in names if not re.search(rf"onmar (templates )?{name}\b", TEXT)] == []


def test_links_hold():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", path.read_text())
                assert anchor in [re.sub(r"[^\w -]", "", line.lower()).replace(" ", "-") for line in headings], anchor
