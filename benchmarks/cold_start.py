"""`radscribe draft` on one image, from the start of Python to its exit, beside `import torch`."""

import json
import subprocess
import sys
import time
from pathlib import Path

_REPEATS = 5


def measure(model: Path, image: Path) -> dict[str, float]:
    commands = {
        "import_torch": ["-c", "import torch"],
        "draft": ["-m", "radscribe", "draft", str(image), "--model", str(model)],
    }
    seconds = dict.fromkeys(commands, float("inf"))
    for name, arguments in [*commands.items()] * _REPEATS:
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
        seconds[name] = min(seconds[name], round(time.perf_counter() - start, 2))
    return seconds


if __name__ == "__main__":
    print(json.dumps(measure(*map(Path, sys.argv[1:])), indent=2))
