"""The templates that every search tries first, in order. `python -m benchmarks.learn_portfolio` learns them."""

import tomllib
from functools import cache
from importlib import resources

from .grammar import Role
from .text import parse
from .tree import Template


@cache
def portfolio(role: Role) -> tuple[Template, ...]:
    texts = tomllib.loads((resources.files(__package__) / "portfolio.toml").read_text())[role]
    return tuple(parse(text, role) for text in texts)
