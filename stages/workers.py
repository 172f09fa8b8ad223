"""For the stages that take long: several processes, and a folder from which to resume."""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from filelock import FileLock

from radscribe.core.params import ComputeParams, Params
from stages.declared import declared_stages, fingerprint
from stages.run import cache_folder, name

_HASHED_BYTES = 64 * 2**20


@contextmanager
def resumable_work(params: Params) -> Iterator[Path]:
    """Run the block in each process that params ask for, with a folder for unfinished work.

    The folder is valid only for the same deps, code and params, and is deleted when the stage
    succeeds. It is not one of the stage's outs, because DVC deletes those before it runs a stage.
    """
    key = "-".join([name(), *sys.argv[1:], _key(params)])
    folder = cache_folder().with_name(".checkpoints") / key
    is_worker = "RANK" in os.environ
    # Two experiments side by side may have this same stage to run. They take turns.
    with nullcontext() if is_worker else FileLock(cache_folder() / "locks" / key):
        if params.compute.processes * params.compute.machines > 1 and not is_worker:
            sys.exit(_run_under_torchrun(params.compute))
        yield folder
        if os.environ.get("RANK", "0") == "0":
            shutil.rmtree(folder, ignore_errors=True)


def _run_under_torchrun(compute: ComputeParams) -> int:
    meeting = ["--standalone", "--local-addr=127.0.0.1"]
    if compute.rendezvous:
        meeting = ["--rdzv-backend=c10d", f"--rdzv-endpoint={compute.rendezvous}"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", *meeting]
    torchrun += [f"--nnodes={compute.machines}", f"--nproc-per-node={compute.processes}"]
    return subprocess.call([*compute.launcher, *torchrun, "-m", f"stages.{name()}", *sys.argv[1:]])


def _key(params: Params) -> str:
    number = int(sys.argv[1]) if sys.argv[1:] else 0
    digest = hashlib.sha256(fingerprint(name(), params).encode())
    for entry in declared_stages()[name()]["deps"]:
        dep = Path(entry.replace("${key}", str(number)).replace("${item}", str(number - 1)))
        for file in filter(Path.is_file, sorted(dep.rglob("*")) if dep.is_dir() else [dep]):
            stat = file.stat()
            is_large = stat.st_size > _HASHED_BYTES
            digest.update(f"{file} {stat.st_size} {stat.st_mtime_ns * is_large}".encode())
            digest.update(b"" if is_large else file.read_bytes())
    return digest.hexdigest()[:16]
