import ast
from pathlib import Path

ROOT = Path(__file__).parents[2]


def _files_of(module):
    """The files that importing `module` runs: its packages' `__init__.py` and its own."""
    parts = module.split(".")
    base = {"radscribe": ROOT / "pipeline", "stages": ROOT}.get(parts[0])
    prefixes = [base.joinpath(*parts[: n + 1]) for n in range(len(parts))] if base else []
    candidates = [f for one in prefixes for f in (one / "__init__.py", one.with_suffix(".py"))]
    return [file for file in candidates if file.is_file()]


def _imports(node):
    if isinstance(node, ast.If) and getattr(node.test, "id", "") == "TYPE_CHECKING":
        return
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    for child in ast.iter_child_nodes(node):
        yield from _imports(child)


def imported_files(module):
    """Every project file that `module` can import, at once or inside a function."""
    seen, waiting = set(), _files_of(module)
    while waiting:
        if (file := waiting.pop()) not in seen:
            seen.add(file)
            waiting += [
                f for name in _imports(ast.parse(file.read_bytes())) for f in _files_of(name)
            ]
    return {file.relative_to(ROOT) for file in seen}
