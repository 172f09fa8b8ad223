"""A hash of the code that some modules can import, by which stale results are recognised."""

import ast
import hashlib
import re
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

LIBRARY = Path(__file__).resolve().parents[1]
_DATA_SUFFIXES = (".txt", ".toml", ".json", ".html", ".css", ".js", ".jinja")
"""An editor's backup, such as `cues.toml~`, has none of these."""


def code_hash(modules: Iterable[str], packages: tuple[Path, ...] = (LIBRARY,)) -> str:
    """It covers the modules of `packages` that can be imported, and the data files beside them.

    The checks in `core/params` and the table in `core/parts.py` act only through the values of
    params. So of these it covers just the methods that the code names, such as `Schedule.steps`.
    """
    imported = _imported_files(modules, packages)
    checks = {name for name in imported if re.match(r"radscribe\.core\.(params|parts)\b", name)}
    files = {name: imported[name] for name in sorted(imported.keys() - checks)}
    code = "".join(f"{name}\0{_parse(file, name)[0]}\0" for name, file in files.items())
    digest = hashlib.sha256(code.encode())
    for name in sorted(checks):
        for method in _methods(_parse(imported[name], name)[0]):
            if re.search(rf"\.{method.name}\b", code):
                digest.update(ast.unparse(method).encode())
    for folder in sorted({file.parent for file in files.values()} - set(packages)):
        for file in _data_files(folder):
            digest.update(f"{file.relative_to(folder).as_posix()}\0".encode() + file.read_bytes())
    return digest.hexdigest()


def _imported_files(modules: Iterable[str], packages: tuple[Path, ...]) -> dict[str, Path]:
    """Every module that `modules` can import, at the top or inside a function, with its file."""
    imported: dict[str, Path] = {}
    waiting, seen = list(modules), set()
    while waiting:
        if not (name := waiting.pop()) or name in seen:
            continue
        seen.add(name)
        waiting.append(name.rpartition(".")[0])  # Importing a module runs its package too.
        if file := _file_of(name, packages):
            imported[name] = file
            waiting += _parse(file, name)[1]
    return imported


@cache
def _file_of(module: str, packages: tuple[Path, ...]) -> Path | None:
    top, *inner = module.split(".")
    paths = [package.joinpath(*inner) for package in packages if package.name == top]
    files = (file for path in paths for file in (path / "__init__.py", path.with_suffix(".py")))
    return next(filter(Path.is_file, files), None)


@cache
def _parse(file: Path, module: str) -> tuple[str, list[str]]:
    """The module's code and its imports. Comments and docstrings are left out of the code, so
    that rewording one retrains nothing."""
    package = module if file.stem == "__init__" else module.rpartition(".")[0]
    tree, imports = ast.parse(file.read_bytes(), file), []
    for node in _statements(tree):
        if body := getattr(node, "body", None):
            body[:] = [statement for statement in body if not _is_docstring(statement)]
        if isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            imports += [f"{source}.{alias.name}" for alias in node.names]
    return ast.unparse(tree), imports


@cache
def _methods(code: str) -> list[ast.FunctionDef]:
    classes = [node for node in ast.parse(code).body if isinstance(node, ast.ClassDef)]
    return [node for cls in classes for node in cls.body if isinstance(node, ast.FunctionDef)]


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes that can run, without expressions, which are most of a tree."""
    yield node
    is_for_types = isinstance(node, ast.If) and getattr(node.test, "id", "") == "TYPE_CHECKING"
    for child in getattr(node, "orelse", []) if is_for_types else ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from _statements(child)


def _data_files(folder: Path) -> Iterator[Path]:
    """The data files of a package, without those of its subpackages."""
    for path in sorted(folder.glob("[!._#~]*")):
        if path.is_dir() and not (path / "__init__.py").exists():
            yield from _data_files(path)
        elif path.suffix in _DATA_SUFFIXES:
            yield path
