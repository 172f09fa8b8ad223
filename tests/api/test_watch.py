import hashlib
import multiprocessing
import os
import shutil
import signal
from dataclasses import replace
from datetime import UTC, date, datetime

import duckdb
import numpy as np
import pydicom
import pytest
from filelock import FileLock

from benchmarks.local_orthanc import IS_INSTALLED, LocalOrthanc
from radscribe.api.studies import read_study
from radscribe.data.images import dicom as dicom_files
from radscribe.data.images.attributes import pseudonym
from radscribe.site import ledger, watch
from radscribe.site.orthanc import Orthanc, RequestFailed
from tests.api.old_ledger import write_old_file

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


def latest(folder, *columns):
    """Of each study's latest row, by the documented query."""
    query = f"""
        SELECT {", ".join(columns)} FROM '{folder}/*.parquet'
        QUALIFY row_number() OVER (PARTITION BY orthanc_id ORDER BY time DESC) = 1 ORDER BY ALL
    """
    return duckdb.sql(query).fetchall()


def exit_code(function):
    (process := multiprocessing.get_context("fork").Process(target=function)).start()
    process.join()
    return process.exitcode


def study_id(orthanc, accession):
    query = {"Level": "Study", "Query": {"AccessionNumber": accession}}
    return orthanc.api.post("/tools/find", json=query).json()[-1]


def modify(orthanc, study, **tags):
    """The id of the modified copy. Orthanc changes a patient id only for the whole patient."""
    path = f"/studies/{study}"
    if "PatientID" in tags:
        path = f"/patients/{orthanc.api.get(path).json()['ParentPatient']}"
    orthanc.api.post(f"{path}/modify", json={"Replace": tags, "Force": True}).raise_for_status()
    return orthanc.api.get("/studies").json()[-1]


def edited(path, **tags):
    """The file with other tags and the same UIDs, as a PACS sends it again."""
    dataset = pydicom.dcmread(path)
    dataset.update(tags)
    dataset.save_as(path)
    return path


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
    assert (good["priority"], good["read"]) == (0.7, {"frontal": True})
    assert (list(good["check"]), good["sentences"][2]["basis"]) == (["Atelectasis"], "template")
    assert (blank["report"], blank["reason"]) == (None, "The image is blank.")
    assert (cut["report"], "corrupt" in cut["reason"]) == (None, True)
    assert not any(word in str([good, blank, cut]) for word in ("nitz", "MRN"))
    assert "SR" not in modalities(orthanc)
    on_disk = b"".join(path.name.encode() + path.read_bytes() for path in folder.iterdir())
    hashes = [*orthanc.api.get("/studies").json(), *orthanc.api.get("/instances").json()]
    assert not any(text.encode() in on_disk for text in [*hashes, pseudonym("MRN77411")[3:]])

    orthanc.send([dicom("late", 3, study=1)])
    catch_up()
    assert accessions(folder) == ["ACC1", "ACC1", "ACC2", "ACC3"]
    times = dict(latest(folder, "accession", "time"))
    assert (len(times), times["ACC1"] > good["time"]) == (3, True)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_kill_between_the_report_and_its_row_doubles_neither(
    orthanc, catch_up, dicom, folder, stub, monkeypatch
):
    orthanc.send([dicom(str(number), number, study=number) for number in range(3)])
    append = ledger.append

    def die_at_the_third_row(*arguments):
        if len(ledger.read_ledger(folder)) == 2:
            os.kill(os.getpid(), signal.SIGKILL)
        append(*arguments)

    def first_run():
        monkeypatch.setattr(ledger, "append", die_at_the_third_row)
        catch_up("--store-sr")

    assert (exit_code(first_run), len(accessions(folder))) == (-signal.SIGKILL, 2)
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
    assert sorted(len(server.study(id_).instances) for id_ in server.changed_studies()) == [0, 2]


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


def test_the_browsers_address_works_and_another_path_is_explained(orthanc, command, folder):
    def run(path):
        return command("watch", "--orthanc", orthanc.url + path, "--ledger", folder, "--once")

    assert run("/app/explorer.html#find-studies")[0] == run("/ui/app/#/")[0] == 0
    assert "is not the root of Orthanc's REST API" in run("/dicom-web")[2]


def test_a_corrected_study_counts_once_under_its_new_ids(orthanc, catch_up, dicom, folder, stub):
    files = [dicom(str(number), number, study=number) for number in range(7)]
    orthanc.send(files)
    catch_up()
    ids = [study_id(orthanc, f"ACC{number}") for number in range(7)]
    modify(orthanc, ids[0], AccessionNumber="NEW0")  # The original stays.
    modify(orthanc, ids[1], PatientID="RIGHT1")
    orthanc.api.delete(f"/studies/{ids[1]}")
    between = modify(orthanc, ids[2], PatientID="RIGHT2")
    modify(orthanc, between, AccessionNumber="NEW2")
    orthanc.api.delete(f"/studies/{between}")
    orthanc.send([edited(files[3], PatientID="RIGHT3", PixelData=bytes(range(64)) * 64)])
    for number in (0, 4):
        orthanc.api.post(f"/studies/{ids[number]}/anonymize", json={})
    orthanc.api.delete(f"/studies/{ids[5]}")  # Orthanc recycles old studies.
    orthanc.send([dicom("same film", 6, study=7), dicom("same UID", 8, study=6, PatientID="P8")])
    expected = [("ACC1", "RIGHT1"), ("ACC3", "RIGHT3"), ("NEW0", "MRN77410"), ("NEW2", "RIGHT2")]
    expected += [("ACC6", "P8"), *((f"ACC{n}", f"MRN7741{n}") for n in (4, 5, 6, 7))]
    expected = sorted((accession, ledger.keyer()(patient)) for accession, patient in expected)
    for _ in range(2):
        assert catch_up()[0] == 0
        assert latest(folder, "accession", "patient_id") == expected
        assert (len(accessions(folder)), len(stub.drafted)) == (9, 13)
    assert accessions(folder / "withdrawn") == ["ACC0", "ACC1", "ACC2", "ACC3"]

    orthanc.api.delete(f"/studies/{study_id(orthanc, 'NEW0')}")  # The correction is undone.
    catch_up()
    assert {"ACC0", "NEW0"} & set(accessions(folder)) == {"ACC0"}


def test_a_running_watch_notices_changes_inside_a_study(orthanc, dicom, folder, stub):
    def catch_up():
        orthanc.wait_until_stable()
        assert watcher.catch_up() == 0
        return {row["study_uid"][-1]: row for row in ledger.read_ledger(folder)}

    orthanc.kill()
    orthanc.start(OverwriteInstances=True)
    replaced = dicom("replaced", 0, study=1)
    orthanc.send([dicom("a", 1, study=2, AccessionNumber=""), dicom("only", 2, study=4)])
    orthanc.send([dicom("b", 3, study=3), dicom("c", 4, study=3), replaced])
    folder.mkdir()
    watcher = watch.Watcher(Orthanc(orthanc.url), stub, folder, store_sr=True)
    before = catch_up()
    dark = bytes(level**4 // 64**3 for level in range(64)) * 64
    orthanc.send([edited(replaced, PixelData=dark), dicom("late", 5, study=2)])
    after = catch_up()
    assert (before["2"]["accession"], after["2"]["accession"]) == (None, "ACC2")
    assert after["1"]["probabilities"]["Edema"] < 0.3 < before["1"]["probabilities"]["Edema"]

    catch_up()
    for number in "34":
        film = Orthanc(orthanc.url).study(study_id(orthanc, f"ACC{number}")).instances[0]
        orthanc.api.delete(f"/instances/{film['ID']}")
    after = catch_up()
    assert (after["3"]["film_hash"] != before["3"]["film_hash"], "4" in after) == (True, False)


def test_other_exams_get_no_row_and_no_refusal_is_stored(orthanc, catch_up, dicom, folder, stub):
    draft = stub.draft
    stub.draft = lambda images: replace(draft(images), report=None, reason="No frontal chest.")
    knees = [
        dicom("knee", 0, 1, BodyPartExamined="KNEE"),
        dicom("described", 1, 2, StudyDescription="XR knee left"),
    ]
    forms = [dicom(f"form{study}", 2, study, Modality="OT") for study in (1, 3)]
    orthanc.send([*knees, *forms, dicom("ct", 3, 3, Modality="CT")])
    orthanc.send([dicom("digitised", 4, 4, Modality="OT")])
    for _ in range(2):
        assert (catch_up("--store-sr")[0], accessions(folder)) == (0, ["ACC4"])
    assert ("SR" in modalities(orthanc), len(stub.drafted)) == (False, 3)


def test_a_sound_frontal_beside_a_damaged_lateral_is_drafted(
    orthanc, catch_up, dicom, folder, stub
):
    def draft_what_is_read(images):
        study = read_study(images, 32, None)
        return replace(draft(study.images), warnings=study.warnings)

    draft, stub.draft = stub.draft, draft_what_is_read
    orthanc.send([dicom("a", 0, 1), dicom("b", 1, 1, view="LL", Rows=128)])
    orthanc.send([dicom("c", 2, 2, Rows=128), dicom("d", 3, 2, view="LL")])
    for _ in range(2):
        assert (catch_up("--store-sr")[0], accessions(folder)) == (0, ["ACC1", "ACC2"])
    drafted, refused = latest(folder, "accession", "findings", "warnings", "reason")
    assert (drafted[1], "could not be read" in drafted[2][0]) == (["Edema"], True)
    assert ("corrupt" in refused[3], modalities(orthanc).count("SR")) == (True, 1)


def test_reports_under_two_patient_ids_have_different_uids(orthanc, catch_up, dicom):
    film = dicom("a", 0, study=1)
    for patient in ("WRONG", "RIGHT"):
        orthanc.send([edited(film, PatientID=patient)])
        catch_up("--store-sr")
    instances = orthanc.api.get("/instances?expand").json()
    uids = {instance["MainDicomTags"]["SOPInstanceUID"] for instance in instances}
    assert (modalities(orthanc), len(uids)) == (["DX", "DX", "SR", "SR"], 3)


def test_a_report_that_orthanc_filters_out_is_not_done(orthanc, catch_up, dicom, folder, tmp_path):
    script = tmp_path / "filter.lua"
    script.write_text("function ReceivedInstanceFilter(tags) return tags.Modality ~= 'SR' end")
    orthanc.kill()
    orthanc.start(LuaScripts=[str(script)]).send([dicom("a", 0, study=1)])
    status, _, err = catch_up("--store-sr")
    assert (status, "FilteredOut" in err, ledger.read_ledger(folder)) == (1, True, [])
    orthanc.kill()
    orthanc.start()
    assert (catch_up("--store-sr")[0], modalities(orthanc)) == (0, ["DX", "SR"])


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_study_that_drops_the_connection_or_kills_the_process_goes_last(
    orthanc, catch_up, dicom, folder, monkeypatch
):
    def faulty_download(self, instance_id):
        content = download(self, instance_id)
        if b"ACC0" in content:
            raise RequestFailed("Orthanc cannot be reached: the connection was reset")
        if b"ACC1" in content:
            os.kill(os.getpid(), signal.SIGKILL)
        return content

    orthanc.send([dicom(str(number), number, study=number) for number in range(3)])
    download = Orthanc.download
    with monkeypatch.context() as patch:
        patch.setattr(Orthanc, "download", faulty_download)
        assert [exit_code(catch_up) for _ in range(2)] == [-signal.SIGKILL] * 2
    assert accessions(folder) == ["ACC2"]
    assert (catch_up()[0], accessions(folder)) == (0, ["ACC0", "ACC1", "ACC2"])


@pytest.mark.parametrize("error", [MemoryError, RuntimeError], ids=["plain", "from a codec"])
def test_lack_of_memory_is_not_recorded_for_ever(
    orthanc, catch_up, dicom, folder, monkeypatch, error
):
    def fail(*_):
        raise error

    orthanc.send([dicom("a", 0, study=1)])
    with monkeypatch.context() as patch:
        patch.setattr(dicom_files, "_stored_values", fail)
        assert catch_up()[0] == (error is MemoryError)
    catch_up()
    assert latest(folder, "findings", "reason") == [(["Edema"], None)]


def test_an_old_ledger_is_continued_and_its_doubles_are_withdrawn(
    orthanc, catch_up, dicom, folder, stub
):
    files = [dicom(str(number), number, study=number) for number in range(3)]
    orthanc.send(files)
    modify(orthanc, study_id(orthanc, "ACC1"), AccessionNumber="NEW1")
    orthanc.send([edited(files[2], PatientID="RIGHT", AccessionNumber="NEW2")])
    rows = []
    for study in orthanc.api.get("/studies?expand").json():
        (film,) = orthanc.api.get(f"/studies/{study['ID']}/instances").json()
        tags = study["MainDicomTags"]
        row = {"study_uid": tags["StudyInstanceUID"], "accession": tags["AccessionNumber"]}
        images_hash = hashlib.sha256(film["ID"].encode()).hexdigest()[:16]
        rows.append(row | {"orthanc_id": study["ID"], "images_hash": images_hash, "report": "Old."})
    write_old_file(folder, datetime.now(UTC).replace(tzinfo=None), rows)
    for _ in range(2):
        assert catch_up()[0] == 0
        reports = dict(latest(folder, "accession", "report"))
        assert (list(reports), reports["ACC0"]) == (["ACC0", "NEW1", "NEW2"], "Old.")
