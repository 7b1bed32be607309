"""Imports point down the layers of `docs/architecture.md`."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

import seqembed

ROOT = Path(seqembed.__file__).parent
LAYERS = [
    {"__init__", "__main__"},
    {"cli", "spark"},
    {"reporting", "export", "outputs", "baselines"},
    {"estimators"},
    {"networks"},
    {"kernels"},
    {"data"},
    {"errors", "files", "progress"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
HOMES = {  # who alone may import a library, or the kernels
    "keras": {"networks", "estimators/callbacks.py"},
    "tensorflow": {"networks"},
    "numba": {"kernels"},
    "typer": {"cli"},
    "pyspark": {"spark"},
    "seqembed.kernels": {"kernels", "networks", "estimators", "__init__", "baselines.py", "reporting/layout.py"},
}


def imports(path):
    package = ".".join(path.relative_to(ROOT.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def test_imports_point_down():
    wrong = []
    for path in ROOT.rglob("*.py"):
        place = path.relative_to(ROOT)
        layer = place.parts[0].removesuffix(".py")
        for name in imports(path):
            top, target, *_ = [*name.split("."), ""]
            is_upward = top == "seqembed" and target in DEPTH and DEPTH[target] < DEPTH[layer]
            homes = [homes for module, homes in HOMES.items() if f"{name}.".startswith(f"{module}.")]
            if is_upward or any(not {layer, place.as_posix()} & allowed for allowed in homes):
                wrong.append(f"{place} imports {name}")
        assert layer in DEPTH
    assert wrong == []


@pytest.mark.parametrize("module", ["seqembed", "seqembed.cli.main"])
def test_help_waits_for_no_heavy_library(module):
    script = f"import sys, {module}; print(*{{'numpy', 'pandas', 'sklearn', 'tensorflow'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
