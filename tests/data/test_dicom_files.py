"""DICOM files as scanners and archives really write them."""

import os
import tracemalloc
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate

from radscribe.core.errors import InputError
from radscribe.data.images import dicom
from radscribe.data.images.files import find_images

ENCODERS = {
    uid.JPEGLosslessSV1: lambda x: imagecodecs.jpeg8_encode(x, lossless=True, bitspersample=12),
    uid.JPEGExtended12Bit: lambda x: imagecodecs.jpeg8_encode(x, level=99, bitspersample=12),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.JPEG2000Lossless: lambda x: imagecodecs.jpeg2k_encode(x, codecformat="J2K"),
}


def values(path):
    return dicom.read(Path(path))[0]


@pytest.fixture
def deep(make):
    return make.pixels(1).astype(np.uint16)[:, :48] * 16


@pytest.fixture
def holding(make, deep):
    def write(frame, syntax):
        dataset = pydicom.dcmread(make.dicom("a.dcm", deep, 12))
        dataset.file_meta.TransferSyntaxUID = syntax
        dataset.PixelData = encapsulate([bytes(frame)])
        dataset["PixelData"].is_undefined_length = True
        dataset.save_as("a.dcm")
        return "a.dcm"

    return write


@pytest.mark.parametrize("syntax", ENCODERS)
def test_a_compressed_frame_is_decoded_unless_it_is_cut_or_of_another_size(holding, deep, syntax):
    frame = ENCODERS[syntax](deep)
    error = np.abs(values(holding(frame, syntax)).astype(int) - deep).max()
    assert error <= (8 if syntax == uid.JPEGExtended12Bit else 0)
    half, others = frame[: len(frame) // 2], (deep.T.copy(), np.tile(deep, (3, 3)))
    for damaged in (half, half + b"\xff\xd9", *map(ENCODERS[syntax], others)):
        with pytest.raises(InputError, match=r"a\.dcm: corrupt"):
            values(holding(damaged, syntax))


def test_lossless_jpeg_may_have_odd_markers_but_no_damaged_data(holding, deep):
    syntax = uid.JPEGLosslessSV1
    frame = ENCODERS[syntax](deep)
    padded = frame.replace(b"\xff\xc3", b"\0\0\xff\xc3", 1)
    for odd in (padded, frame.replace(b"JFIF\0\x01", b"JFIF\0\x02"), frame + bytes(8)):
        assert np.array_equal(values(holding(odd, syntax)), deep)
    for filler in (b"", bytes(400), b"\xff\xd9"):
        with pytest.raises(InputError, match="corrupt"):
            values(holding(frame[:1000] + filler + frame[1400:], syntax))


@pytest.mark.parametrize("syntax", ENCODERS)
def test_a_frame_with_changed_bytes_is_decoded_or_refused(holding, deep, syntax):
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(25):
        frame = np.frombuffer(ENCODERS[syntax](deep), np.uint8).copy()
        frame[rng.integers(0, 150, 2)] = rng.integers(0, 256, 2)
        try:
            outcomes.add(values(holding(frame, syntax)).shape)
        except InputError as error:
            outcomes.add(error.reason.partition(":")[0])
    assert outcomes <= {deep.shape, "corrupt"}


@pytest.mark.parametrize(
    ("orientation", "stored"),
    [
        ("L\\F", lambda x: x),
        ("R\\F", np.fliplr),
        ("L\\H", np.flipud),
        ("RP\\HA", lambda x: np.rot90(x, 2)),
        ("F\\R", np.rot90),
        ("H\\L", lambda x: np.rot90(x, -1)),
        ("A\\H", np.flipud),
        ("R\\L", lambda x: x),
        ("R", lambda x: x),
    ],
)
def test_a_film_is_turned_to_the_usual_orientation(make, deep, orientation, stored):
    file = make.dicom("a.dcm", stored(deep).copy(), 12, PatientOrientation=orientation)
    assert np.array_equal(values(file), deep)


def test_shutters_hide_what_lies_outside_any_of_them(make, deep):
    tags = {"ShutterLeftVerticalEdge": 5, "ShutterRightVerticalEdge": 48}
    tags |= {"ShutterUpperHorizontalEdge": 1, "ShutterLowerHorizontalEdge": 60}
    tags |= {"CenterOfCircularShutter": [32, 24], "RadiusOfCircularShutter": 30}
    tags |= {"VerticesOfThePolygonalShutter": [11, 1, 11, 48, 64, 48, 64, 1]}
    rows, columns = np.indices(deep.shape) + 1
    shapes = {
        "RECTANGULAR": (columns >= 5) & (rows <= 60),
        "CIRCULAR": np.hypot(rows - 32, columns - 24) <= 30,
        "POLYGONAL": rows >= 11,
    }
    shapes["\\".join(shapes)] = np.all(list(shapes.values()), axis=0)
    for shape, shown in shapes.items():
        file = make.dicom("a.dcm", deep, 12, ShutterShape=shape, **tags)
        assert np.array_equal(values(file), np.where(shown, deep, deep[shown].min()))
    tags["ShutterLeftVerticalEdge"] = 99
    for unusable in (tags, {}):
        file = make.dicom("a.dcm", deep, 12, ShutterShape="RECTANGULAR", **unusable)
        assert np.array_equal(values(file), deep)


def test_a_decimal_comma_is_read_and_a_window_that_is_no_number_is_left_out(make, deep):
    tags = {"WindowCenter": "2047.5", "WindowWidth": "1000.5", "RescaleIntercept": "10.5"}
    file = make.dicom("a.dcm", deep, 12, PixelSpacing=["0.14", "0.14"], **tags)
    clean, windowed = file.read_bytes(), values(file)
    content = clean
    for number in (b"2047.5", b"1000.5", b"10.5", b"0.14"):
        content = content.replace(number, number.replace(b".", b","))
    file.write_bytes(content)
    assert np.array_equal(values(file), windowed)
    for word in (b"NaN   ", b"inf   ", b"Masked", b"99999 "):
        file.write_bytes(clean.replace(b"2047.5", word))
        assert np.array_equal(values(file), deep + 10.5)


@pytest.mark.parametrize("implicit", [True, False])
def test_a_file_without_a_preamble_or_a_suffix_is_found_and_read(make, deep, implicit):
    whole = make.dicom("a.dcm", deep, 12)
    bare = pydicom.Dataset(pydicom.dcmread(whole))
    Path("f").mkdir()
    bare.save_as("f/a", implicit_vr=implicit)
    Path("f/b").write_bytes(whole.read_bytes()[128:])
    Path("f/c").write_bytes(whole.read_bytes()[132:])
    assert [np.array_equal(values(file), deep) for file in find_images(Path("f"))] == [True] * 3


def test_a_deflated_file_is_read_unless_it_inflates_past_the_limit(make, deep):
    dataset = pydicom.dcmread(make.dicom("a.dcm", deep, 12))
    dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    dataset.save_as("a.dcm")
    assert np.array_equal(values("a.dcm"), deep)
    start = 144 + pydicom.dcmread("a.dcm").file_meta.FileMetaInformationGroupLength
    deflater = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    megabyte = deflater.compress(bytes(10**6)) + deflater.flush(zlib.Z_FULL_FLUSH)
    Path("a.dcm").write_bytes(Path("a.dcm").read_bytes()[:start] + 900 * megabyte)
    tracemalloc.start()
    with pytest.raises(InputError, match="too large"):
        dicom.read_header(Path("a.dcm"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6


def test_a_damaged_file_without_a_suffix_is_listed_so_that_it_is_reported(make):
    whole = make.dicom("a.dcm", 1).read_bytes()
    damaged = {"1.2.3": b"", "IM1": bytes(900), "IM2": whole[:130], "IM3": b"\1\2", "IMAGE": b""}
    others = {"README": b"Hello", "MD5SUMS": b"a1 IM1\n", "LOCKFILE": b"", "x1.dll": b"MZ\0"}
    Path("f").mkdir()
    for name, content in (damaged | others).items():
        Path("f", name).write_bytes(content)
    assert [file.name for file in find_images(Path("f"))] == list(damaged)


def test_a_folder_that_cannot_be_listed_is_reported_and_the_rest_is_found(make, monkeypatch):
    def scandir(path, real=os.scandir):
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    make.image("f/locked/a.png", 1)
    found, errors = [make.image("f/open/b.png", 2)], []
    monkeypatch.setattr(os, "scandir", scandir)
    assert find_images(Path("f"), errors.append) == found
    assert [str(error) for error in errors] == ["f/locked cannot be listed: Permission denied"]
    with pytest.raises(InputError, match="cannot be listed"):
        find_images(Path("f"))
