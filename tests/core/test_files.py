import errno
import os
from pathlib import Path

import pytest

from radscribe.core.errors import OutputError
from radscribe.core.files import atomic_directory, atomic_write

DISK_FULL = OSError(errno.ENOSPC, "full")


def test_a_failed_write_keeps_the_earlier_file_and_names_it(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("earlier")
    with pytest.raises(OutputError, match=r"a\.csv: No space left"), atomic_write(path) as partial:
        partial.write_text("half")
        raise DISK_FULL
    assert (path.read_text(), list(tmp_path.iterdir())) == ("earlier", [path])


def test_a_new_file_keeps_the_link_to_it_and_its_permissions(tmp_path):
    path, link = tmp_path / "a.csv", tmp_path / "link.csv"
    path.touch(0o600)
    link.symlink_to(path)
    with atomic_write(link) as partial:
        partial.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777, link.is_symlink()) == (
        "new",
        0o600,
        True,
    )


def test_a_pipe_is_written_in_place(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    with atomic_write(pipe) as partial:
        partial.write_text("rows")
    assert os.read(reader, 10) == b"rows"
    os.close(reader)


def test_a_missing_input_is_not_blamed_on_the_output(tmp_path):
    with pytest.raises(FileNotFoundError, match="input"), atomic_write(tmp_path / "a.csv"):
        Path(tmp_path / "input").read_text()


def test_a_folder_is_replaced_whole_or_not_at_all(tmp_path):
    folder = tmp_path / "model"
    with atomic_directory(folder) as partial:
        (partial / "old").touch()
    with (
        pytest.raises(OutputError, match="model/new: No space left"),
        atomic_directory(folder) as partial,
        atomic_write(partial / "new"),
    ):
        raise DISK_FULL
    assert sorted(tmp_path.rglob("*")) == [folder, folder / "old"]
    with atomic_directory(folder) as partial:
        (partial / "new").touch()
    assert sorted(tmp_path.rglob("*")) == [folder, folder / "new"]


def test_a_file_that_a_library_made_private_gets_the_umasks_mode(tmp_path):
    (tmp_path / "plain").touch()
    with atomic_write(tmp_path / "a") as partial:
        partial.touch(0o600)
    with atomic_directory(tmp_path / "folder") as partial:
        (partial / "b").touch(0o600)
    assert len({(tmp_path / name).stat().st_mode for name in ("plain", "a", "folder/b")}) == 1


@pytest.mark.parametrize("write", [atomic_write, atomic_directory])
def test_the_next_run_removes_a_leftover_and_another_experiment_does_not(
    write, tmp_path, monkeypatch
):
    def temporary_path():
        with write(tmp_path / "cache/out") as partial:
            partial.touch()
        return partial

    leftover = temporary_path()
    leftover.touch() if write is atomic_write else leftover.mkdir()
    with monkeypatch.context() as patch:
        patch.chdir(tmp_path)
        assert temporary_path() != leftover and leftover.exists()
    temporary_path()
    assert [path.name for path in leftover.parent.iterdir()] == ["out"]
