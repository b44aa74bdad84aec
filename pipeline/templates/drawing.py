"""A template as a tree, for a terminal."""

from rich.text import Text
from rich.tree import Tree

from .tree import Node, Template


def drawn(template: Template, prefix: str = "") -> Tree:
    label = template.label
    if isinstance(template, Node) and "members" in template.parameters and "members" not in dict(template.given):
        label += f", {template.members} members"
    tree = Tree(Text(prefix + label))
    if isinstance(template, Node):
        tree.children += map(drawn, template.children, template.prefixes)
    else:
        tree.children += map(drawn, template.parts)
    if isinstance(template, Node) and template.judge:
        tree.children.append(drawn(template.judge, "judge: "))
    return tree
