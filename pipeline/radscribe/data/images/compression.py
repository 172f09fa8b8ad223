"""A pydicom plugin that decodes JPEG, JPEG-LS and JPEG 2000 frames with imagecodecs.

Of pydicom's own plugins for lossless and 12-bit JPEG, GDCM aborts the process on a malformed frame
and libjpeg is under the GPL.
"""

import re
import struct
from functools import cache
from io import BytesIO
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydicom import uid
from pydicom.pixels import get_decoder
from pydicom.pixels.decoders.base import Decoder, DecodeRunner

_LOSSLESS = (uid.JPEGLossless, uid.JPEGLosslessSV1)
_JPEG = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, *_LOSSLESS)
DECODER_DEPENDENCIES = dict.fromkeys(
    (*_JPEG, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes), ("imagecodecs",)
)
_END_OF_IMAGE = b"\xff\xd9"
_PROGRESSIVE_SIZE = re.compile(rb"\xff[\xc2\xca]\0..(....)", re.DOTALL)
_OTHER_DATA = bytes(range(7, 255, 8))


def is_available(syntax: str) -> bool:
    return syntax in DECODER_DEPENDENCIES


@cache
def decoder(syntax: uid.UID) -> Decoder | None:
    """None for a transfer syntax that cannot be decoded, such as video."""
    if syntax in uid.UncompressedTransferSyntaxes:
        return get_decoder(syntax)
    ours = Decoder(syntax)  # The shared one would try whichever other plugins are installed.
    if syntax == uid.RLELossless:
        ours.add_plugin("pydicom", ("pydicom.pixels.decoders.rle", "_decode_frame"))
    elif is_available(syntax):
        ours.add_plugin("imagecodecs", (__name__, "decode_frame"))
    else:
        return None
    return ours


def decode_frame(frame: bytes, runner: DecodeRunner) -> bytes:
    shape = (runner.rows, runner.columns, runner.samples_per_pixel)
    # A frame has a size of its own. Given this much room, a codec refuses a larger one unread.
    room: Any = bytearray(2 * int(np.prod(shape)))
    if runner.transfer_syntax in _JPEG:
        values = _whole_jpeg(frame, runner, room)
    elif runner.transfer_syntax in uid.JPEGLSTransferSyntaxes:
        values = imagecodecs.jpegls_decode(frame, out=room)
    elif Image.open(BytesIO(frame), formats=["JPEG2000"]).size == (runner.columns, runner.rows):
        values = imagecodecs.jpeg2k_decode(frame)
    else:
        raise ValueError("the frame is not of the size that the header gives")
    if np.atleast_3d(values).shape != shape:
        raise ValueError("the frame is not of the size that the header gives")
    runner.set_option("bits_allocated", 8 * values.itemsize)
    if values.ndim == 3:
        runner.set_option("planar_configuration", 0)
        if runner.transfer_syntax not in uid.JPEGLSTransferSyntaxes:  # The codec has converted it.
            runner.set_option("photometric_interpretation", "RGB")
    return bytes(values.tobytes())


def _whole_jpeg(frame: bytes, runner: DecodeRunner, room: Any) -> NDArray[Any]:
    """libjpeg-turbo makes up what a damaged frame lacks, and skips what is left over.

    In a whole frame the pixels end where the data ends. Then data added at the end changes nothing,
    and other data in place of the end changes something.
    """
    # A progressive frame is read whole before its room is looked at.
    sizes = (struct.unpack(">HH", size) for size in _PROGRESSIVE_SIZE.findall(frame))
    if any(rows * columns > len(room) for rows, columns in sizes):
        raise ValueError("the frame is larger than the header says")
    # Without a marker that names the colour space, libjpeg-turbo would guess YCbCr.
    marked = b"JFIF" in frame[:32] or b"Adobe" in frame[:32]
    colours = "RGB" if runner.photometric_interpretation == "RGB" and not marked else None

    def decoded(data: bytes) -> NDArray[Any]:
        whole = data + _END_OF_IMAGE
        return np.array(imagecodecs.jpeg8_decode(whole, colorspace=colours, out=room))

    data = frame.rsplit(_END_OF_IMAGE, 1)[0].rstrip(b"\xff")  # Any marker may follow fill bytes.
    # In a lossy frame, a change to the last few bytes can be lost to rounding.
    end = 4 if runner.transfer_syntax in _LOSSLESS else 32
    without_end = data.rstrip(b"\0")[:-end].rstrip(b"\xff")
    values = decoded(data)
    ends_early = not np.array_equal(values, decoded(data + _OTHER_DATA))
    if ends_early or np.array_equal(values, decoded(without_end + _OTHER_DATA)):
        raise ValueError("the frame is damaged")
    return values
