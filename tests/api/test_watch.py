import multiprocessing
import os
import shutil
import signal
from datetime import date

import duckdb
import numpy as np
import pytest
from filelock import FileLock

from benchmarks.local_orthanc import IS_INSTALLED, LocalOrthanc
from radscribe import InputError
from radscribe.site import ledger, watch
from radscribe.site.orthanc import Orthanc

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not IS_INSTALLED, reason="Debian's orthanc and dcmtk are not installed"),
    pytest.mark.usefixtures("stub"),
]


@pytest.fixture
def orthanc(tmp_path):
    server = LocalOrthanc(tmp_path / "orthanc").start()
    yield server
    server.kill()


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "ledger"


@pytest.fixture
def catch_up(command, orthanc, folder):
    def run(*flags):
        orthanc.wait_until_stable()
        return command("watch", "--orthanc", orthanc.url, "--ledger", folder, "--once", *flags)

    return run


def accessions(folder):
    """Of every row, as a user's query finds them."""
    query = f"SELECT accession FROM '{folder}/*.parquet' ORDER BY ALL"
    return [row[0] for row in duckdb.sql(query).fetchall()]


def modalities(orthanc):
    series = orthanc.api.get("/series?expand").json()
    return sorted(one["MainDicomTags"]["Modality"] for one in series for _ in one["Instances"])


def test_each_radiograph_study_gets_one_row_and_a_late_image_another(
    orthanc, catch_up, dicom, folder
):
    good = dicom("good", 0, study=1, Manufacturer="Acme", PatientAge="061Y")
    blank = dicom("blank", np.zeros((64, 64), np.uint8), study=2, StudyDate="")
    cut = dicom("cut", 1, study=3, Rows=128)
    orthanc.send([cut, blank, good, dicom("scan", 2, study=4, Modality="CT")])
    for _ in range(2):
        status, out, err = catch_up()
        assert (status, out, accessions(folder)) == (0, "", ["ACC1", "ACC2", "ACC3"]), err
    good, blank, cut = sorted(ledger.read_ledger(folder), key=lambda row: row["accession"])
    assert (good["study_date"], good["scanner"], good["age"]) == (date(2024, 1, 2), "Acme", 61)
    assert (good["findings"], good["ruled_out"]) == (["Edema"], ["Cardiomegaly"])
    assert good["probabilities"]["Pneumothorax"] == pytest.approx(0.2)
    assert (blank["report"], blank["reason"]) == (None, "The image is blank.")
    assert (cut["report"], "corrupt" in cut["reason"]) == (None, True)
    assert not any(word in str([good, blank, cut]) for word in ("nitz", "MRN"))
    assert "SR" not in modalities(orthanc)

    orthanc.send([dicom("late", 3, study=1)])
    catch_up()
    assert accessions(folder) == ["ACC1", "ACC1", "ACC2", "ACC3"]
    latest = {row["accession"]: row["time"] for row in ledger.read_ledger(folder)}
    assert (len(latest), latest["ACC1"] > good["time"]) == (3, True)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_kill_between_the_report_and_its_row_doubles_neither(
    orthanc, catch_up, dicom, folder, stub, monkeypatch
):
    orthanc.send([dicom(str(number), number, study=number) for number in range(3)])
    monkeypatch.setattr(watch, "_ROWS_PER_FILE", 2)
    append = ledger.append

    def die_at_the_second_file(*arguments):
        if any(folder.glob("*.parquet")):
            os.kill(os.getpid(), signal.SIGKILL)
        append(*arguments)

    def first_run():
        monkeypatch.setattr(ledger, "append", die_at_the_second_file)
        catch_up("--store-sr")

    (process := multiprocessing.get_context("fork").Process(target=first_run)).start()
    process.join()
    assert (process.exitcode, len(accessions(folder))) == (-signal.SIGKILL, 2)
    for _ in range(2):  # The second run sees the studies that the reports announced again.
        assert catch_up("--store-sr")[0] == 0
    assert (accessions(folder), len(stub.drafted)) == (["ACC0", "ACC1", "ACC2"], 1)
    assert modalities(orthanc) == ["DX"] * 3 + ["SR"] * 3
    assert len(orthanc.api.get("/studies").json()) == 3


def test_following_outlasts_restarts_and_a_new_database(
    orthanc, dicom, folder, stub, monkeypatch, tmp_path
):
    def between_polls():
        orthanc.send([dicom("a", 0, study=1)])
        yield
        assert stub.drafted == []  # It is still arriving, and Orthanc will never announce it.
        orthanc.kill()
        yield
        orthanc.start(StableAge=600)
        yield
        assert accessions(folder) == ["ACC1"]
        orthanc.send([dicom("late", 1, study=1)])
        orthanc.kill()
        orthanc.start()
        yield
        assert accessions(folder) == ["ACC1", "ACC1"]
        orthanc.kill()
        shutil.rmtree(tmp_path / "orthanc")
        orthanc.start().send([dicom("b", 2, study=2)])
        orthanc.wait_until_stable()
        yield

    orthanc.kill()
    orthanc.start(StableAge=600)
    folder.mkdir()
    steps = between_polls()
    monkeypatch.setattr(watch, "sleep", lambda _: next(steps))
    with pytest.raises(StopIteration):
        watch.Watcher(Orthanc(orthanc.url), stub, folder, store_sr=False).follow()
    assert accessions(folder) == ["ACC1", "ACC1", "ACC2"]


def test_a_rejection_note_reaches_the_model_with_its_images(orthanc, dicom):
    orthanc.send([dicom("a", 0, study=1), *(dicom(f"k{n}", 1, n, Modality="KO") for n in (1, 2))])
    server = Orthanc(orthanc.url)
    assert sorted(len(server.radiographs(one)) for one in server.changed_studies()) == [0, 2]


def test_a_study_that_fails_holds_up_no_other_and_is_not_lost(
    orthanc, catch_up, dicom, folder, stub
):
    def fail_once(_):
        del stub.draft
        raise MemoryError("MRN")

    orthanc.send([dicom("a", 0, study=1), dicom("b", 1, study=2)])
    stub.draft = fail_once
    status, _, err = catch_up()
    assert (status, len(accessions(folder))) == (1, 1)
    assert ("tried again: MemoryError" in err, "MRN" in err) == (True, False)
    assert (catch_up()[0], accessions(folder)) == (0, ["ACC1", "ACC2"])


def test_credentials_come_from_the_environment_and_are_never_shown(
    orthanc, command, folder, monkeypatch
):
    def run(url):
        status, out, err = command("watch", "--orthanc", url, "--ledger", folder, "--once")
        assert "sesam" not in out + err
        return status, err

    orthanc.kill()
    assert "cannot be reached" in run(orthanc.url)[1]
    orthanc.start(AuthenticationEnabled=True, RegisteredUsers={"reader": "sesamé"})
    assert "ORTHANC_PASSWORD" in run(orthanc.url.replace("//", "//reader:sesame@"))[1]
    monkeypatch.setenv("ORTHANC_USERNAME", "reader")
    monkeypatch.setenv("ORTHANC_PASSWORD", "sesame")
    assert "Orthanc refuses" in run(orthanc.url)[1]
    monkeypatch.setenv("ORTHANC_PASSWORD", "sesamé")
    assert run(orthanc.url) == (0, "")
    with FileLock(folder / ".lock"):
        assert "another `radscribe watch`" in run(orthanc.url)[1]


def test_a_damaged_file_of_the_ledger_is_named(tmp_path):
    (tmp_path / "1.parquet").write_bytes(b"cut")
    with pytest.raises(InputError, match=r"1\.parquet is damaged"):
        ledger.read_ledger(tmp_path)
