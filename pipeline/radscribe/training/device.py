"""The device, the precision and this process's place among the others."""

import atexit
import os
import sys
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from datetime import timedelta

import torch
import torch.distributed as dist

from radscribe.core.errors import InputError
from radscribe.core.params import ComputeParams
from radscribe.core.progress import say, warn

_MAX_SPARE_CORES = 12
# Processes wait while the main one validates or joins shards, for longer than NCCL's ten minutes.
# If one of them dies, torchrun ends the others at once.
_PATIENCE = timedelta(days=1)


@dataclass(frozen=True)
class Runtime:
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    bfloat16: bool = False
    rank: int = 0
    processes: int = 1

    @property
    def description(self) -> str:
        """The device and what `compute.precision` came to, such as "the CPU, in float32"."""
        is_gpu = self.device.type == "cuda"
        name = torch.cuda.get_device_name(self.device) if is_gpu else "the CPU"
        return f"{name}, in {'bfloat16' if self.bfloat16 else 'float32'}"

    @property
    def inference_batch(self) -> int:
        """How many studies go through a network together when nothing is trained."""
        return 32 if self.device.type == "cpu" else 64

    @property
    def gpu_bytes(self) -> int:
        """All of the GPU's memory, since what is free would differ from run to run. A device that
        cannot say is taken to have 16 GiB."""
        with suppress(NameError, RuntimeError):
            return int(torch.cuda.get_device_properties(self.device.index).total_memory)
        return 16 * 2**30

    @property
    def is_main_process(self) -> bool:
        """Whether this is the one process that writes a stage's outs."""
        return self.rank == 0

    @property
    def spare_cores(self) -> int:
        """How many forked processes may work beside the model. On a CPU it needs every core."""
        if self.device.type == "cpu" or sys.platform != "linux":
            return 0
        cores = len(os.sched_getaffinity(0)) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        return min(_MAX_SPARE_CORES, max(cores - 1, 1))

    def autocast(self) -> AbstractContextManager[object]:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16)

    def wait_for_all(self) -> None:
        if self.processes > 1:
            dist.barrier()


def choose(name: str | None) -> torch.device:
    """The device `name`, such as `cpu` or `cuda:1`. None or `auto` is a GPU if one is usable."""
    torch.backends.cudnn.allow_tf32 = False  # By default cuDNN rounds float32 to a 10-bit mantissa.
    if name not in (None, "auto"):
        if reason := _why_unusable(str(name)):
            raise InputError(f"the device {name} cannot be used: {reason}")
        return torch.device(str(name))
    if not torch.cuda.is_available():
        return torch.device("cpu")
    if reason := _why_unusable("cuda"):
        warn(f"the CPU is used, because the GPU cannot be: {reason}")
        return torch.device("cpu")
    return torch.device("cuda")


def _why_unusable(name: str) -> str | None:
    """Torch also sees a GPU that its build has no kernels for, so only running one can tell."""
    try:
        torch.ones(1, device=name).add(1).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        return str(error).strip().partition("\n")[0][:200]
    return None


def for_run(compute: ComputeParams) -> torch.device:
    try:
        return choose(compute.device)
    except InputError as error:
        raise InputError(f"{error}. To run on the CPU instead, set compute.device=cpu") from None


def start(compute: ComputeParams) -> Runtime:
    """Choose the device and precision, and join the other processes if torchrun started any."""
    device = for_run(compute)
    if device.type == "cuda":
        if compute.processes > (gpus := torch.cuda.device_count()):
            raise InputError(
                f"compute.processes is {compute.processes}, but each needs its own GPU and this "
                f"machine has {gpus}"
            )
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
        # cuDNN builds an attention kernel for each shape, and ours change at nearly every step.
        torch.backends.cuda.enable_cudnn_sdp(False)
    if compute.deterministic:
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.set_deterministic_debug_mode("error")
        # Nothing reads a tensor before writing it, so filling new ones would only cost time.
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    # Vanishing activations and Adam moments otherwise slow a CPU step several times over.
    torch.set_flush_denormal(True)
    processes = int(os.environ.get("WORLD_SIZE", 1))
    if processes > 1 and not dist.is_initialized():
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=_PATIENCE)
        atexit.register(dist.destroy_process_group)
    automatic = compute.precision == "auto" and _has_bfloat16(device)
    rank = dist.get_rank() if processes > 1 else 0
    bfloat16 = automatic or compute.precision == "bfloat16"
    runtime = Runtime(device, bfloat16, rank, processes)
    if runtime.is_main_process:
        say(f"Running on {runtime.description}")
    return runtime


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # The first test honours a cap on the instruction set, under which bfloat16 would be emulated.
    has_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return has_avx512 and bool(torch.cpu._is_avx512_bf16_supported())
