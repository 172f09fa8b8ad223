"""Ingest's speed and memory, and the duplicate search's hits, false alarms and speed.

python -m benchmarks.data_sources [FOLDER_OF_REAL_RADIOGRAPHS]
python -m benchmarks.data_sources --second-week    (only the image cache)
"""

import io
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
from PIL import Image

from radscribe.core.params.data import DataParams, ImageParams
from radscribe.core.tables import write_csv
from radscribe.data.images import pixels
from radscribe.data.images.files import find_images
from radscribe.data.phantom.dataset import make, write_dataset
from radscribe.data.sources.ingest import ingest
from radscribe.data.splits.duplicates import find_copies

SIZE = 224
PHANTOMS = 1800
COPIES = 200

_INGEST = f"""
import re, sys
from radscribe.core.params.data import DataParams, ImageParams
from radscribe.data.sources.ingest import ingest
data = DataParams(dataset="table", data_root=sys.argv[1], pools=[], report_section="findings")
ingest(data, ImageParams(size={SIZE}, lateral=False))
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def _jpeg(image: Image.Image, quality: int) -> Image.Image:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return Image.open(file)


ALTERATIONS: dict[str, Callable[[Image.Image], Image.Image]] = {
    "resized to 299": lambda image: image.resize((299, 299)),
    "128 px, JPEG 70": lambda image: _jpeg(image.resize((128, 128)), 70),
    "96 px, JPEG 50": lambda image: _jpeg(image.resize((96, 96)), 50),
    "gamma 0.7": lambda image: image.point(lambda value: 255 * (value / 255) ** 0.7),
    "5% cropped": lambda image: image.crop((6, 6, SIZE - 6, SIZE - 6)),
}


def ingest_cost(phantoms: Path, times: int) -> None:
    """Each phantom enters `times` times, through a link and under new ids."""
    header, *rows = (phantoms / "studies.csv").read_text().split("\nimages/")
    lines = [header]
    for n in range(times):
        if not (link := phantoms / f"link{n}").exists():
            link.symlink_to("images")
        lines += [f"link{n}/" + row.rstrip().replace(",", f",{n}-", 2) for row in rows]
    (table := phantoms / "many.csv").write_text("\n".join(lines))
    start = os.times()
    command = [sys.executable, "-c", _INGEST, str(table)]
    peak = int(subprocess.run(command, cwd=phantoms, check=True, capture_output=True).stdout)
    seconds = sum(os.times()[2:4]) - sum(start[2:4])
    print(f"ingest of {len(lines) - 1:,} phantoms: {seconds:.1f} CPU s, peak {peak / 1024:.0f} MB")


def second_week(folder: Path, count: int = 2000) -> None:
    """Ingest JPEG files of 1,024 pixels a side with the image cache, while the data set grows."""
    originals = [folder / f"{n}.jpg" for n in range(50)]
    for n, path in enumerate(originals):
        Image.fromarray(make(n).pixels).resize((1024, 1024)).save(path, quality=95)
    for n in range(len(originals), count + 500):  # The cache goes by path, so copies are new to it.
        shutil.copyfile(originals[n % len(originals)], folder / f"{n}.jpg")
    report, table = make(0).report, folder / "studies.csv"
    data = DataParams(dataset="table", data_root=str(table), pools=[], report_section="findings")
    steps = {
        f"first run, {count:,} images and 200 reports": (count, 200),
        "40 more reports": (count, 240),
        "500 more images": (count + 500, 240),
    }
    for step, (images, reports) in steps.items():
        rows = ((f"{n}.jpg", n, report if n < reports else "") for n in range(images))
        write_csv(table, ("image", "patient_id", "report"), rows)
        with mock.patch.object(pixels, "decode", wraps=pixels.decode) as decode:
            start = time.process_time()
            ingest(data, ImageParams(size=SIZE, lateral=False), folder, cache=folder / ".cache")
            seconds = time.process_time() - start
        print(f"{step}: {len(decode.call_args_list):,} images decoded, {seconds:.1f} CPU s")


def duplicate_search(name: str, folder: Path) -> None:
    images = [pixels.decode(path, SIZE).pixels for path in find_images(folder)]
    count, held = len(images), range(len(images) * 3 // 10)
    start = time.process_time()
    alarms = find_copies(images.__getitem__, range(len(held), count), images.__getitem__, held)
    rate = count / (time.process_time() - start)
    print(
        f"{name}: {len(alarms)} of {count - len(held):,} images taken for one of {len(held):,} "
        f"others; {rate:,.0f} images a CPU second"
    )
    for change, alter in ALTERATIONS.items():
        originals = (Image.fromarray(image) for image in images[: min(COPIES, len(held))])
        every = images + [np.asarray(alter(image).resize((SIZE, SIZE))) for image in originals]
        found = find_copies(every.__getitem__, range(count, len(every)), every.__getitem__, held)
        right = sum(copy - count == original for copy, original in found.items())
        print(f"  {change}: {right} of {len(every) - count} copies found")


def main() -> None:
    with TemporaryDirectory() as scratch:
        second_week(Path(scratch))
    if sys.argv[1:] == ["--second-week"]:
        return
    with TemporaryDirectory() as scratch:
        phantoms = Path(scratch)
        write_dataset(phantoms, PHANTOMS)
        duplicate_search("phantoms", phantoms / "images")
        for times in (1, 10):
            ingest_cost(phantoms, times)
    for folder in sys.argv[1:]:
        duplicate_search(folder, Path(folder))


if __name__ == "__main__":
    main()
