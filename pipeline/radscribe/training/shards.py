"""Splits work into shards on disk, so that processes can share it and a killed run can resume."""

from collections.abc import Callable
from pathlib import Path

from radscribe.core.manifest import checksum
from radscribe.core.progress import track
from radscribe.training.device import Runtime
from radscribe.training.timing import timed


def run_in_shards(
    work: Callable[[slice, Path], object],
    items: int,
    shard_size: int,
    pattern: Path,
    runtime: Runtime,
    description: str,
) -> list[Path]:
    """Have `work` write each slice of `range(items)` to a file named after `pattern`.

    Returns all the files in order, once every process is done. A shard's bounds do not depend on
    the number of processes, so neither does its content.
    """
    pattern.parent.mkdir(parents=True, exist_ok=True)
    starts = range(0, items, shard_size)
    paths = [pattern.with_stem(f"{pattern.stem}-{start:09d}") for start in starts]
    mine = list(zip(starts, paths, strict=True))[runtime.rank :: runtime.processes]
    missing = [shard for shard in mine if not _is_intact(shard[1])]
    shards = timed(missing, description, lambda shard: min(shard_size, items - shard[0]))
    for start, path in track(shards, description, len(missing)):
        partial = path.with_stem(f"partial-{path.stem}")
        work(slice(start, min(start + shard_size, items)), partial)
        path.with_suffix(".sha256").write_text(checksum(partial))
        partial.replace(path)
    runtime.wait_for_all()
    return paths


def _is_intact(path: Path) -> bool:
    try:
        return path.with_suffix(".sha256").read_bytes() == checksum(path).encode()
    except FileNotFoundError:
        return False
