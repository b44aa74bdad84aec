"""What an editor, a type checker and `help` see of `onmar.pipeline`."""

import ast
import doctest
import inspect
import math
import tomllib

import pytest

from onmar import pipeline
from onmar.pipeline import Interval
from onmar.pipeline.engine import space

from support import ROOT


def test_a_type_checker_is_shown_each_public_name_in_its_real_home():
    tree = ast.parse((ROOT / "pipeline/__init__.py").read_text())
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and node.level]
    assert {alias.asname: node.module for node in imports for alias in node.names} == pipeline._HOMES
    assert (ROOT / "pipeline/py.typed").exists()


def test_dir_lists_the_public_names_and_the_version():
    assert set(dir(pipeline)) == {*pipeline.__all__, "__version__"}
    assert pipeline.__version__ == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]


@pytest.mark.parametrize("name", ["Interval", "Chromosome", "Choice", "Keep", "Application", "load_results"])
def test_a_docstring_names_every_argument(name):
    public = getattr(pipeline, name)
    assert [each for each in inspect.signature(public).parameters if each not in public.__doc__] == []


def test_the_examples_in_the_docstrings_of_a_space_run():
    assert doctest.testmod(space) == (0, 3)


@pytest.mark.parametrize(
    ("ends", "message"),
    [((1, 0.01), "low end first"), ((0, math.inf), "finite"), ((-math.inf, 0), "finite"), ((math.nan, 1), "finite")],
)
def test_an_interval_that_nothing_can_be_drawn_from_is_refused_when_it_is_made(ends, message):
    with pytest.raises(ValueError, match=message):
        Interval(*ends)
