"""The Python in the manual and in the examples, which needs a GPU, is held to the package's signatures."""

import ast
import inspect
import re
from pathlib import Path

import pytest
import warpwatch

ROOT = Path(__file__).parents[3]


def sources():
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        for index, block in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)):
            yield pytest.param(block, id=f"{page.name}-{index}")
    for example in sorted(ROOT.glob("examples/python/*.py")):
        yield pytest.param(example.read_text(), id=example.name)


def of_the_package(node):
    is_ours = isinstance(node, ast.Attribute) and ast.unparse(node.value) == "warpwatch"
    return getattr(warpwatch, node.attr) if is_ours else None


@pytest.mark.parametrize("source", list(sources()))
def test_every_call_fits_its_signature(source):
    nodes = list(ast.walk(ast.parse(source)))
    assert [node for node in nodes if of_the_package(node)]
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        if function := of_the_package(call.func):
            inspect.signature(function).bind(*call.args, **{each.arg: each.value for each in call.keywords})
