"""A hash of each stage's code, which `dvc.yaml` lists as that stage's one code dependency."""

import ast
import hashlib
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[1]
# How a registry names a class that it imports on first use.
_REGISTERED = re.compile(r"(radscribe[\w.]+):\w+")


def write_code_hashes(folder: Path) -> None:
    """Write one file for each stage of `dvc.yaml`."""
    folder.mkdir(parents=True, exist_ok=True)
    for stage in yaml.load(Path("dvc.yaml").read_bytes(), yaml.CSafeLoader)["stages"]:
        (folder / stage).write_text(code_hash(stage, ROOT) + "\n")


def code_hash(stage: str, root: Path) -> str:
    """It covers the modules that the stage can import, and the data files of their packages."""
    modules = imported_files(f"stages.{stage}", root)
    digest = hashlib.sha256()
    for module in sorted(modules):
        digest.update(f"{module.relative_to(root).as_posix()}\0{_parse(module)[0]}\0".encode())
    for package in sorted({module.parent for module in modules}):
        for file in _data_files(package):
            digest.update(f"{file.relative_to(root).as_posix()}\0".encode() + file.read_bytes())
    return digest.hexdigest()


def imported_files(module: str, root: Path) -> set[Path]:
    """Every file of the project that `module` can import, at the top or inside a function."""
    seen: set[Path] = set()
    waiting = [*_files_of(module, root)]
    while waiting:
        if (file := waiting.pop()) not in seen:
            seen.add(file)
            waiting += [found for name in _parse(file)[1] for found in _files_of(name, root)]
    return seen


@cache
def _files_of(module: str, root: Path) -> tuple[Path, ...]:
    """The files that importing `module` runs: its own, and its packages' `__init__.py`."""
    parts = module.split(".")
    base = {"radscribe": root / "pipeline", "stages": root}.get(parts[0])
    prefixes = [base.joinpath(*parts[: n + 1]) for n in range(len(parts))] if base else []
    candidates = (f for one in prefixes for f in (one / "__init__.py", one.with_suffix(".py")))
    return tuple(file for file in candidates if file.is_file())


@cache
def _parse(file: Path) -> tuple[str, list[str]]:
    """The module's code and its imports. Comments and docstrings are left out of the code, so
    that rewording one retrains nothing."""
    tree = ast.parse(file.read_bytes(), file)
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [statement for statement in body if not _is_docstring(statement)]
    return ast.unparse(tree), list(_imports(tree))


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _imports(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.If) and getattr(node.test, "id", "") == "TYPE_CHECKING":
        return
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    elif isinstance(node, ast.Constant) and (named := _REGISTERED.fullmatch(str(node.value))):
        yield named[1]
    for child in ast.iter_child_nodes(node):
        yield from _imports(child)


def _data_files(folder: Path) -> Iterator[Path]:
    """The files of a package that are not Python, without those of its subpackages."""
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "_")) or path.suffix == ".py":
            continue
        if path.is_file():
            yield path
        elif not (path / "__init__.py").exists():
            yield from _data_files(path)
