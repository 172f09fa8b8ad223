import pytest

from radscribe.core.errors import OutputError
from radscribe.core.outputs import check_file, check_folder, check_place

OURS = {"page.html": b"<title>ours", "films/*.jpg": b"ours"}


def write(path, content=b"the user's"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def test_a_folder_may_be_new_or_hold_only_earlier_output(tmp_path):
    check_folder(tmp_path / "new", OURS)
    write(tmp_path / "page.html", b"<title>ours</title>")
    write(tmp_path / "films/1.jpg", b"x" * 200_000 + b"ours")
    write(tmp_path / ".DS_Store")
    check_folder(tmp_path, OURS)
    with pytest.raises(OutputError, match="holds the input"):
        check_folder(tmp_path, OURS, [tmp_path / "page.html"])


@pytest.mark.parametrize("name", ["page.html", "notes.txt", "films/1.jpg", "deep/er/page.html"])
def test_a_folder_with_anyone_elses_file_is_refused(tmp_path, name):
    write(tmp_path / name)
    with pytest.raises(OutputError, match=f"holds {name}"):
        check_folder(tmp_path, OURS)


def test_a_file_is_replaced_only_if_it_is_earlier_output_and_no_input(tmp_path):
    ours, theirs = write(tmp_path / "a.csv", b"id,label"), write(tmp_path / "b.csv")
    check_file(ours, b"id,label", [theirs])
    with pytest.raises(OutputError, match="did not write it"):
        check_file(theirs, b"id,label")
    (tmp_path / "link").symlink_to(ours)
    with pytest.raises(OutputError, match="would change the input"):
        check_file(tmp_path / "link", b"id,label", [ours])


def test_nothing_is_written_into_a_model_or_an_input_folder(tmp_path):
    write(tmp_path / "model/model.json")
    with pytest.raises(OutputError, match="is a model folder"):
        check_place(tmp_path / "model/new/deeper")
    with pytest.raises(OutputError, match="would change the input"):
        check_place(tmp_path / "new", [None, tmp_path])
