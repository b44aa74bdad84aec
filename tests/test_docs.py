"""The manual against the product.

A `text` block directly below a `python` or `sh` block is that example's output. In it, `...` stands for any text.
"""

import ast
import io
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from contextlib import chdir, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_digits

from onmar.jobs.cli import app, main
from onmar.jobs.schedulers.profiles import load_site
from onmar.jobs.schedulers.sites import Site
from onmar.pipeline import load_results
from onmar.pipeline.applications import APPLICATIONS
from onmar.pipeline.approaches import APPROACHES
from onmar.pipeline.config.settings import DatasetSettings, PluginSettings
from onmar.pipeline.experiment.file import _File, load_experiment

from support import ROOT, loans, run_in_process, write_toml

PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
TEXTS = {name: page.read_text() for name, page in PAGES.items()}
TEXT = "\n".join(TEXTS.values())
SETTINGS = [_File, DatasetSettings, PluginSettings, *(each.settings for each in APPLICATIONS.values())]
# Another kind of CPU rounds differently, which moves a meta-learner's prediction by about 0.01.
TOLERANCE = 0.02
FOLLOWED_APART = ("README.md", "tutorial.md", "developing.md")


class Example(NamedTuple):
    language: str
    code: str
    output: str


def examples(text, *languages):
    found = re.findall(r"(?ms)^```(\w+)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", text)
    return [Example(*each) for each in found if each[0] in languages]


def commands(text):
    lines = (line for example in examples(text, "sh") for line in example.code.splitlines())
    return [shlex.split(line, comments=True) for line in lines]


def rows(text):
    """The rows of all Markdown tables, as lists of cells without backquotes."""
    lines = [line for line in text.splitlines() if line.startswith("| ")]
    return [[cell.strip().replace("`", "") for cell in line.strip("|").split(" | ")] for line in lines]


def matches(documented, printed):
    """Whitespace is free, `...` is any text, and a decimal number may be off by the tolerance."""
    pattern = ""
    expected = []
    for token in re.findall(r"\.\.\.|\d+\.\d+|\S", documented):
        if token == "...":
            pattern += ".*?"
        elif len(token) > 1:
            pattern += r"\s*(\d+\.\d+)"
            expected.append(float(token))
        else:
            pattern += r"\s*" + re.escape(token)
    found = re.fullmatch(pattern, printed.strip(), re.DOTALL)
    return bool(found) and [float(each) for each in found.groups()] == pytest.approx(expected, abs=TOLERANCE)


def shortened(file):
    """The experiment's first run. The manual shows no score of the templates application, so that is made tiny too."""
    keys = tomllib.loads(Path(file).read_text()) | {"runs": 1}
    if "templates" in keys["applications"]:
        keys["applications"]["templates"] |= {"timesteps": 2, "population": 2, "generations": 1, "depth": 0}
    return write_toml(Path("shortened.toml"), **keys)


def run_command(words):
    """The commands that install onmar are left out."""
    if words[:2] == ["python", "-c"]:
        exec(words[2], {})
    elif words[:1] == ["sed"]:
        subprocess.run(words, check=True)
    elif words[:2] == ["onmar", "run"]:
        run_in_process(shortened(words[2]), *words[4:])
    elif words[:1] == ["onmar"]:
        with mock.patch.object(sys, "argv", words), pytest.raises(SystemExit) as ended:
            main()
        assert ended.value.code == 0, words


def follow(text):
    """Does what a reader of the page would do, and checks that they would see what the page shows."""
    for example in examples(text, "python", "sh"):
        with redirect_stdout(io.StringIO()) as printed:
            if example.language == "python":
                assert example.output, f"this example shows no output:\n{example.code}"
                exec(example.code, {})
            else:
                for line in example.code.splitlines():
                    run_command(shlex.split(line, comments=True))
        if example.output:
            assert matches(example.output, printed.getvalue()), f"{example.code}\nprints\n{printed.getvalue()}"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A folder in which the tutorial has been followed, with the files that other pages name."""
    folder = tmp_path_factory.mktemp("home")
    (wine,) = examples(TEXTS["tutorial.md"], "toml")
    (folder / "wine.toml").write_text(wine.code)
    # Importing every library in a new process would take doctor longer than all the rest.
    with chdir(folder), mock.patch("onmar.jobs.cli.doctor._LIBRARIES", ()):
        follow(TEXTS["tutorial.md"])
    loans(folder / "loans.csv")
    (folder / "new-loans.csv").write_text("town,age,income\nOslo,40,1.5\n")
    for name in ("examples", "docs/replication"):
        shutil.copytree(ROOT / name, folder / name)
    (folder / "new-images").mkdir()
    seven = load_digits().images[7] * 255 / 16
    Image.fromarray(seven.round().astype("uint8")).save(folder / "new-images/seven.png")
    return folder


def test_an_output_matches_only_if_it_has_the_documented_words_and_numbers():
    assert matches("a  0.50\n...\nend 3", "a 0.51\nmore\nend   3\n")
    for printed in ("", "a 0.60\nend 3", "b 0.50\nend 3", "a 0.50\nend 4", "a 0.50\nend 3 and more"):
        assert not matches("a  0.50\n...\nend 3", printed)


@pytest.mark.parametrize(
    "page",
    [name for name in TEXTS if name not in FOLLOWED_APART and examples(TEXTS[name], "python", "sh")],
)
def test_the_examples_print_what_the_page_shows(page, home):
    with chdir(home):
        follow(TEXTS[page])


def test_an_approach_is_developed_as_its_page_says(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)
    (shown,) = examples(TEXTS["developing.md"], "toml")
    assert (tmp_path / "bandit.toml").read_text().endswith(shown.code)
    with chdir(tmp_path):
        follow(TEXTS["developing.md"])
    tables = tmp_path / "runs/all/report/tables"
    results = pd.read_csv(tables / "results.csv").set_index("approach")
    ours = [f"bandit-by-{value}{version}" for value in (0.4, 0.8) for version in ("", "@version-1")]
    assert list(results.index) == ["learned", "random-search", *ours] and set(results.budget) == {40}
    assert results.design[ours].nunique() > 2 and len(list(tables.parent.glob("figures/sweep_*.png"))) == 2
    assert list(pd.read_csv(tables / "importance.csv")) == ["application", "dataset", "gene", "importance"]
    assert "different versions" not in (tables.parent / "index.html").read_text()


def test_the_tutorials_own_table_is_classified_well(home):
    results = load_results(home / "runs/wine")
    assert list(results.approach) == ["baseline", "learned"]
    assert results.test_accuracy.min() > 0.8


def test_the_readmes_commands_are_the_tutorials_or_make_targets():
    tutorial = commands(TEXTS["tutorial.md"])
    assert [words for words in commands(TEXTS["README.md"]) if words[0] != "make" and words not in tutorial] == []
    targets = re.search(r"\.PHONY:(.*)", (ROOT / "Makefile").read_text())[1].split()
    assert {words[1] for words in commands(TEXT) if words[:1] == ["make"]} <= set(targets)


def test_only_the_commands_that_the_manual_names_import_a_plugin(tmp_path, onmar):
    (tmp_path / "gate.py").write_text("raise RuntimeError('it was imported')")
    file = write_toml(
        tmp_path / "experiment.toml",
        approaches=["mine"],
        plugins={"approaches": {"mine": "gate.py:gate"}},
        applications={"clustering": {"datasets": ["digits"]}},
    )
    assert onmar("plan", file)[0] == 0
    status, _, messages = onmar("plan", file, "--estimate")
    assert status == 2 and "it was imported" in " ".join(messages.split())


def test_the_toml_examples_are_valid(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)
    file = tmp_path / "example.toml"
    for example in examples(TEXT, "toml"):
        file.write_text(example.code)
        assert load_experiment(str(file)).cells() if "applications" in example.code else load_site(str(file)).account


def test_every_key_command_and_approach_is_documented():
    keys = [key for table in [*SETTINGS, Site] for key in table.model_fields]
    assert [key for key in keys if not re.search(rf"`\[?{key}\b", TEXT)] == []
    groups = [app, *(group.typer_instance for group in app.registered_groups)]
    names = [
        each.callback.__name__ for group in groups for each in group.registered_commands if each.hidden is not True
    ]
    assert [name for name in names if not re.search(rf"onmar (templates )?{name}\b", TEXT)] == []
    assert [name for name in APPROACHES if f"`{name}`" not in TEXTS["method.md"]] == []


def test_every_stored_column_is_documented(home):
    columns = [*load_results(home / "runs/first"), *load_results(home / "runs/first", "traces")]
    assert [column for column in columns if f"`{column}`" not in TEXTS["results.md"]] == []


def test_the_documented_defaults_are_the_real_ones():
    """Of the keys whose default is one number or one word."""
    checked = set()
    for *_, key, shown, _ in (row for row in rows(TEXTS["experiments.md"]) if len(row) >= 3):
        defaults = {str(table.model_fields[key].default).lower() for table in SETTINGS if key in table.model_fields}
        if defaults and re.fullmatch(r"[\w.]+", shown) and shown != "required":
            assert defaults == {shown}, key
            checked.add(key)
    assert {"runs", "theta_p", "metric", "trial_batches", "finetune"} <= checked


def test_each_benchmarks_method_is_the_one_beside_its_figures():
    sections = re.findall(r"(?s)\n## (.*?)\n\n\|.*?`make bench FLAGS=(\w+)`", TEXTS["benchmarks.md"])
    assert len(sections) == TEXTS["benchmarks.md"].count("\n## ")
    for section, name in sections:
        method = ast.get_docstring(ast.parse((ROOT / f"benchmarks/{name}.py").read_text()))
        assert section == method.replace(".\n", "\n", 1), name


def test_links_hold():
    for name, page in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", TEXTS[name]):
            path = page.parent / target if target else page
            assert path.exists(), f"{name}: {target}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", path.read_text())
                anchors = [re.sub(r"[^\w -]", "", line.lower()).replace(" ", "-") for line in headings]
                assert anchor in anchors, f"{name}: {target}#{anchor}"
