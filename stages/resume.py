"""A folder where a stage keeps its unfinished work, valid only for the same deps and params."""

import hashlib
import json
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from radscribe.core.params import Params
from stages.code_hashes import declared_stages, resolved_params
from stages.run import name

_HASHED_BYTES = 64 * 2**20


@contextmanager
def scratch(params: Params) -> Iterator[Path]:
    """The folder is deleted when the stage succeeds. It is not one of the stage's outs, because
    DVC deletes those before it runs the stage again."""
    root = Path(os.environ.get("DVC_ROOT", ".")) / ".checkpoints"
    folder = root / "-".join([name(), *sys.argv[1:], _key(params)])
    yield folder
    if os.environ.get("RANK", "0") == "0":
        shutil.rmtree(folder, ignore_errors=True)


def _key(params: Params) -> str:
    """A hash of all that `dvc.yaml` lists as this stage's deps and params."""
    declared = declared_stages()[name()]
    number = int(sys.argv[1]) if sys.argv[1:] else 0
    digest = hashlib.sha256(json.dumps(resolved_params(declared, params)).encode())
    for entry in declared["deps"]:
        dep = Path(entry.replace("${key}", str(number)).replace("${item}", str(number - 1)))
        for file in sorted(dep.rglob("*")) if dep.is_dir() else [dep]:
            if file.is_file() and "__pycache__" not in file.parts:
                stat = file.stat()
                large = stat.st_size > _HASHED_BYTES
                digest.update(f"{file} {stat.st_size} {stat.st_mtime_ns * large}".encode())
                digest.update(b"" if large else file.read_bytes())
    return digest.hexdigest()[:16]
