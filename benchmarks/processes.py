"""The time and peak memory of a command, from the start of Python to its exit."""

import os
import subprocess
import sys
import time
from pathlib import Path

# A child starts with its parent's peak, so a small process stands between us and the command.
_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def timed_lines(folder: Path, *arguments: str) -> list[tuple[float, str]]:
    """Run `python -m` with these arguments in `folder`. Returns each line that it prints with the
    seconds since its start, and last a line with its peak memory in kB."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-c", _PEAK, sys.executable, "-u", "-m", *arguments],
        cwd=folder,
        env=os.environ | {"PATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        lines = [(round(time.perf_counter() - start, 1), line) for line in process.stdout or ()]
    if process.returncode:
        raise RuntimeError(f"{' '.join(arguments)} failed: {''.join(line for _, line in lines)}")
    return lines


def timed(folder: Path, *arguments: str) -> dict[str, float]:
    seconds, peak = timed_lines(folder, *arguments)[-1]
    return {"seconds": seconds, "peak_mb": round(int(peak.split()[-1]) / 1024)}
