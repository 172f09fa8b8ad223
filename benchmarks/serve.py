"""Whether clients of `radscribe serve` get the answers that they would get alone, in flat memory.

It starts the command on a free loopback port, asks for each image alone, and then lets several
clients ask for the images in turn.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx2
import psutil

from radscribe.core import artifacts
from radscribe.data.images.files import find_images

_MAX_IMAGES, _MEMORY_SAMPLES = 64, 10


@contextmanager
def _server(model: Path, log: Path) -> Iterator[tuple[str, psutil.Process]]:
    command = [sys.executable, "-m", "radscribe", "serve", "--model", str(model), "--port", "0"]
    with log.open("w") as file:
        server = subprocess.Popen(command, stdout=file, stderr=file)
    try:
        while not (address := re.search(r"http://127\.0\.0\.1:\d+(?= )", log.read_text())):
            if server.poll() is not None:
                raise SystemExit(log.read_text())
            time.sleep(0.2)
        yield address[0], psutil.Process(server.pid)
    finally:
        server.terminate()
        server.wait()


def measure(model: Path, images: list[Path], clients: int, requests: int) -> dict[str, Any]:
    with (
        tempfile.NamedTemporaryFile() as log,
        _server(model, Path(log.name)) as (address, server),
        httpx2.Client(base_url=address, timeout=600, trust_env=False) as http,
        ThreadPoolExecutor(clients) as pool,
    ):

        def ask(number: int) -> tuple[bytes, float]:
            image, start = images[number % len(images)], time.perf_counter()
            response = http.post("/draft", files={"files": (image.name, image.read_bytes())})
            return response.raise_for_status().content, time.perf_counter() - start

        alone = [ask(number)[0] for number in range(len(images))]
        memory, waits, different = {0: server.memory_info().rss}, [], 0
        start = time.perf_counter()
        for number, (answer, wait) in enumerate(pool.map(ask, range(requests))):
            different += answer != alone[number % len(images)]
            waits.append(wait)
            if len(waits) % max(requests // _MEMORY_SAMPLES, 1) == 0:
                memory[len(waits)] = server.memory_info().rss
        seconds, logged = time.perf_counter() - start, Path(log.name).read_text()
    return {
        "clients": clients,
        "requests": requests,
        "images": len(images),
        "answers_unlike_alone": different,
        "file_names_in_log": sum(image.name in logged for image in images),
        "requests_per_second": round(requests / seconds, 1),
        "median_wait_seconds": round(statistics.median(waits), 2),
        "resident_mb_after_requests": {done: round(rss / 1e6, 1) for done, rss in memory.items()},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, default=artifacts.BEST)
    parser.add_argument("--images", type=Path, default=artifacts.PHANTOM / "images")
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--requests", type=int, default=2000)
    given = parser.parse_args()
    if not (images := find_images(given.images)[:_MAX_IMAGES]):
        parser.error(f"{given.images} holds no images")
    print(json.dumps(measure(given.model, images, given.clients, given.requests), indent=2))


if __name__ == "__main__":
    main()
