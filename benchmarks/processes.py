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


def timed(folder: Path, *arguments: str) -> dict[str, float]:
    """Run `python -m` with these arguments in `folder`."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", _PEAK, sys.executable, "-m", *arguments],
        cwd=folder,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(f"{' '.join(arguments)} failed: {done.stderr}")
    peak = int(done.stdout.split()[-1]) / 1024
    return {"seconds": round(time.perf_counter() - start, 1), "peak_mb": round(peak)}
