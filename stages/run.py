"""What all stages share: loading the params, reporting input errors and starting processes."""

import atexit
import gc
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from radscribe.core import artifacts
from radscribe.core.errors import InputError, exit_on_input_error
from radscribe.core.params import Params, load

_MEMORY_PARAMS = {
    "pretrain": "pretrain.training.micro_batch_size",
    "encoder": "encoder.training.micro_batch_size",
    "scorer": "scorer.training.micro_batch_size",
    "teacher": "teacher.micro_batch_size, or decoding.batch_size if it was validating",
    "student": "student.micro_batch_size, or decoding.batch_size if it was validating",
    "probes": "features.probes.<name>.image_size",
}
"""What bounds a stage's memory on a GPU. The other stages decode."""


def stage(work: Callable[[Params], None]) -> Callable[[], None]:
    def main() -> None:
        # Importing torch makes millions of objects, and collecting among them costs a second.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        with exit_on_input_error():
            params = load()
            try:
                work(params)
            except RuntimeError as error:
                # It is known by name, so that the light stages need not import torch.
                if type(error).__name__ != "OutOfMemoryError":
                    raise
                key = _MEMORY_PARAMS.get(name(), "decoding.batch_size")
                raise InputError(
                    f"{name()} ran out of GPU memory. Lower profiles.{params.profile}.{key}"
                ) from None

    return main


def name() -> str:
    """The running stage's module, such as `student`."""
    return Path(sys.argv[0]).stem


def cache_folder() -> Path:
    """Queued and temporary experiments run in a copy of the workspace, and share its cache."""
    return Path(os.environ.get("DVC_ROOT", ".")) / artifacts.CACHE


def this_round() -> artifacts.Round:
    return artifacts.Round(int(sys.argv[1]))


def relaunch_with_torchrun(params: Params) -> None:
    """Run this stage again under torchrun and exit, if params ask for several processes."""
    compute = params.compute
    if compute.processes * compute.machines == 1 or "RANK" in os.environ:
        return
    meeting = ["--standalone", "--local-addr=127.0.0.1"]
    if compute.rendezvous:
        meeting = ["--rdzv-backend=c10d", f"--rdzv-endpoint={compute.rendezvous}"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", *meeting]
    torchrun += [f"--nnodes={compute.machines}", f"--nproc-per-node={compute.processes}"]
    sys.exit(
        subprocess.call([*compute.launcher, *torchrun, "-m", f"stages.{name()}", *sys.argv[1:]])
    )
