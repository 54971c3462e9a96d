"""What the import contract cannot see: hosts leave the library's private members alone."""

import ast
from pathlib import Path

import tenfold.hosts


def test_no_host_reaches_for_the_private_member_of_another_object():
    files = [*Path(tenfold.hosts.__file__).parent.rglob("*.py")]
    reached = [
        f"{file.name}:{node.lineno} {node.attr}"
        for file in files
        for node in ast.walk(ast.parse(file.read_text("utf-8")))
        if isinstance(node, ast.Attribute) and node.attr.startswith("_") and not node.attr.endswith("__")
        if ast.unparse(node.value) != "self" and node.attr != "_asdict"
    ]
    assert files
    assert reached == []
