"""A hash of each stage's code and resolved params, which `dvc.yaml` lists as a dependency.

DVC sees only what `params.yaml` spells out, and not what a profile inherits or `auto` stands for.
"""

import ast
import hashlib
import json
import operator
import re
from collections.abc import Iterator
from functools import cache, reduce
from pathlib import Path
from typing import Any

import yaml

from radscribe.core.params import Params

ROOT = Path(__file__).resolve().parents[1]
# How a registry names a class that it imports on first use.
_REGISTERED = re.compile(r"'(radscribe[\w.]+):\w+'")


def write_code_hashes(folder: Path, params: Params) -> None:
    """Write one file for each stage of `dvc.yaml`."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, stage in declared_stages().items():
        hashes = {"code": code_hash(name, ROOT), "params": resolved_params(stage, params)}
        (folder / name).write_text(json.dumps(hashes, indent=1, sort_keys=True) + "\n")


def declared_stages() -> dict[str, Any]:
    stages = yaml.load(Path("dvc.yaml").read_bytes(), yaml.CSafeLoader)["stages"]
    return {name: stage.get("do", stage) for name, stage in stages.items()}


def resolved_params(stage: dict[str, Any], params: Params) -> dict[str, Any]:
    """The values of the stage's `params`, `meta.params` and `meta.profile`.

    `meta.params` is for keys that an earlier release's file lacks, at which DVC would stop.
    """
    values = params.model_dump(exclude={"profiles"})
    values["active_profile"] = params.active_profile.model_dump()
    meta = stage.get("meta", {})
    in_profile = [f"active_profile.{key}" for key in meta.get("profile", [])]
    keys = [*stage.get("params", []), *meta.get("params", []), *in_profile]
    return {key: reduce(operator.getitem, key.split("."), values) for key in keys}


def code_hash(stage: str, root: Path) -> str:
    """It covers the modules that the stage can import, and the data files of their packages.

    Validation acts on a stage only through its resolved params, so of `core/params` the hash
    covers only the methods that the stage's code names, such as `Schedule.steps`.
    """
    imported = imported_files(f"stages.{stage}", root)
    modules = {file for file in imported if file.parent != root / "pipeline/radscribe/core/params"}
    code = "".join(f"{m.relative_to(root).as_posix()}\0{_parse(m)[0]}\0" for m in sorted(modules))
    digest = hashlib.sha256(code.encode())
    for file in sorted(imported - modules):
        for method in _methods(file):
            if re.search(rf"\.{method.name}\b", code):
                digest.update(ast.unparse(method).encode())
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
    for node in _statements(tree):
        if body := getattr(node, "body", None):
            body[:] = [statement for statement in body if not _is_docstring(statement)]
    code = ast.unparse(tree)
    return code, [*_imports(tree), *_REGISTERED.findall(code)]


@cache
def _methods(file: Path) -> list[ast.FunctionDef]:
    classes = [node for node in ast.parse(_parse(file)[0]).body if isinstance(node, ast.ClassDef)]
    return [node for one in classes for node in one.body if isinstance(node, ast.FunctionDef)]


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes that can run, without expressions, which are most of a tree."""
    if isinstance(node, ast.If) and getattr(node.test, "id", "") == "TYPE_CHECKING":
        return
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from _statements(child)


def _imports(tree: ast.AST) -> Iterator[str]:
    for node in _statements(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def _data_files(folder: Path) -> Iterator[Path]:
    """The files of a package that are not Python, without those of its subpackages."""
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "_")) or path.suffix == ".py":
            continue
        if path.is_file():
            yield path
        elif not (path / "__init__.py").exists():
            yield from _data_files(path)
