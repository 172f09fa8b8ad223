"""Each file is compared with a PNG of what the standard says that a viewer shows."""

from pathlib import Path

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import uid

from radscribe.data.images.pixels import decode


def shows(file, values):
    Image.fromarray(np.asarray(values).astype(np.uint16)).save("expected.png")
    return np.array_equal(decode(Path(file), 32).pixels, decode(Path("expected.png"), 32).pixels)


def lut(entries, bits, first=0, encoding="US"):
    item = pydicom.Dataset()
    item.add_new("LUTDescriptor", "SS" if first < 0 else "US", [len(entries) % 2**16, first, bits])
    data = entries.astype("u1" if "packed" in encoding else "<u2").tobytes()
    as_words = encoding.startswith("US")
    item.add_new("LUTData", encoding[:2], np.frombuffer(data, "<u2").tolist() if as_words else data)
    return [item]


def curve(count, bits):
    return np.rint(np.linspace(0, 1, count) ** 0.6 * (2**bits - 1)).astype(int)


@pytest.fixture
def deep(make):
    return make.pixels(1).astype(np.uint16) * 16


@pytest.mark.parametrize(
    "keyword",
    [
        "RescaleSlope",
        "RescaleIntercept",
        "VOILUTFunction",
        "VOILUTSequence",
        "ModalityLUTSequence",
        "PresentationLUTShape",
        "PixelPaddingValue",
        "NumberOfFrames",
    ],
)
def test_an_empty_value_is_an_absent_one(make, deep, keyword):
    tags = {"RescaleSlope": 1, "RescaleIntercept": 0, "WindowCenter": 2000, "WindowWidth": 2000}
    file = make.dicom("a.dcm", deep, 12, **tags | {keyword: None})
    assert shows(file, deep.clip(1000, 2999))


@pytest.mark.parametrize("keyword", ["WindowCenter", "WindowWidth"])
def test_half_a_window_is_no_window(make, deep, keyword):
    tags = {"WindowCenter": 2000, "WindowWidth": 2000, keyword: None}
    assert shows(make.dicom("a.dcm", deep, 12, **tags), deep)


@pytest.mark.parametrize("sequence", ["VOILUTSequence", "ModalityLUTSequence"])
@pytest.mark.parametrize(
    ("bits", "encoding"),
    [(8, "US"), (8, "OW"), (8, "OW packed"), (8, "US packed"), (12, "US"), (12, "OW"), (16, "OW")],
)
def test_a_lookup_table_of_any_depth_and_encoding_is_applied(make, deep, sequence, bits, encoding):
    entries = curve(2048, bits)
    file = make.dicom("a.dcm", deep, 12, **{sequence: lut(entries, bits, 1000, encoding)})
    assert shows(file, entries[deep.clip(1000, 3047) - 1000])


@pytest.mark.parametrize("sequence", ["VOILUTSequence", "ModalityLUTSequence"])
def test_a_table_that_is_short_or_all_zero_yields_to_the_window(make, deep, sequence):
    short = lut(curve(4096, 12), 12)
    short[0].LUTData = short[0].LUTData[:100]
    for table in (short, lut(np.zeros(4096), 12)):
        file = make.dicom(
            "a.dcm", deep, 12, WindowCenter=2000, WindowWidth=2000, **{sequence: table}
        )
        assert shows(file, deep.clip(1000, 2999))


def test_a_table_may_start_below_zero_and_have_65536_entries(make, deep):
    entries = curve(2**16, 16)
    tags = {"RescaleSlope": 1, "RescaleIntercept": -2000}
    for first in (-2000, 2**16 - 2000):  # Without an explicit VR, -2000 is read as unsigned.
        file = make.dicom("a.dcm", deep, 12, VOILUTSequence=lut(entries, 16, first, "OW"), **tags)
        assert shows(file, entries[deep])


def test_a_window_follows_the_modality_transform(make, deep):
    window = {"WindowCenter": 2000, "WindowWidth": 2000}
    entries = curve(4096, 12)
    file = make.dicom("a.dcm", deep, 12, ModalityLUTSequence=lut(entries, 12), **window)
    assert shows(file, entries[deep].clip(1000, 2999))
    file = make.dicom("b.dcm", 4095 - deep, 12, RescaleSlope=-1, RescaleIntercept=4095, **window)
    assert shows(file, deep.clip(1000, 2999))


@pytest.mark.parametrize(
    ("photometric", "shape", "inverted"),
    [
        ("MONOCHROME2", "INVERSE", True),
        ("MONOCHROME2", "IDENTITY", False),
        ("MONOCHROME1", "INVERSE", True),
        ("MONOCHROME1", "IDENTITY", True),
    ],
)
def test_an_image_is_inverted_at_most_once(make, deep, photometric, shape, inverted):
    stored = 4095 - deep if inverted else deep
    assert shows(make.dicom("a.dcm", stored, 12, photometric, PresentationLUTShape=shape), deep)


@pytest.mark.parametrize(
    ("photometric", "dtype", "padding", "vr"),
    [
        ("MONOCHROME2", np.uint16, [65535], "US"),
        ("MONOCHROME2", np.int16, [-32000], "SS"),
        ("MONOCHROME2", np.int16, [-32000], "US"),
        ("MONOCHROME1", np.uint16, [60000, 50000], "US"),
    ],
)
def test_padding_is_black_and_no_part_of_the_grey_range(
    make, deep, photometric, dtype, padding, vr
):
    stored = (4095 - deep if photometric == "MONOCHROME1" else deep).astype(dtype)
    stored[:4], stored[4:8] = padding[0], sum(padding) // len(padding)
    dataset = pydicom.dcmread(make.dicom("a.dcm", stored, 16, photometric))
    for keyword, value in zip(
        ("PixelPaddingValue", "PixelPaddingRangeLimit"), padding, strict=False
    ):
        dataset.add_new(keyword, vr, value % 2**16 if vr == "US" else value)
    dataset.save_as("a.dcm")
    deep[:8] = deep[8:].min()
    assert shows("a.dcm", deep)


@pytest.mark.parametrize(
    "tags",
    [
        {"PresentationIntentType": "FOR PROCESSING"},
        {"SOPClassUID": uid.DigitalXRayImageStorageForProcessing},
    ],
)
def test_a_for_processing_image_is_warned_of_and_yields_to_a_processed_one(
    make, read, capsys, tags
):
    raw = make.dicom("f/a", 1, StudyInstanceUID="1.1", ViewPosition="PA", **tags)
    make.dicom("f/b", 2, StudyInstanceUID="1.1", ViewPosition="PA")
    make.dicom("f/c", 3, StudyInstanceUID="1.2", ViewPosition="PA", **tags)
    assert decode(raw, 32).for_processing
    assert [study["image_path"] for study in read("f").studies.values()] == ["f/b", "f/c"]
    assert "1 images, such as f/c, are marked FOR PROCESSING" in capsys.readouterr().err
