import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import mlagents_monitor

ROOT = Path(mlagents_monitor.__file__).parent


def imports_of(file, modules):
    """Also those inside a function, and those that only a type checker follows."""
    package = ".".join(file.relative_to(ROOT.parent).parts[:-1])
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.level:
            source = resolve_name("." * node.level + (node.module or ""), package)
            yield from (full if (full := f"{source}.{name.name}") in modules else source for name in node.names)


def test_no_file_imports_itself_by_way_of_others():
    names = {file: ".".join(file.relative_to(ROOT.parent).with_suffix("").parts) for file in ROOT.rglob("*.py")}
    modules = {name.removesuffix(".__init__"): file for file, name in names.items()}
    graph = {name: set(imports_of(file, modules)) for name, file in modules.items()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(modules)
