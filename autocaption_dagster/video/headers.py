"""What a keyframe's first bytes tell, at far less cost than decoding it."""

import re
from contextlib import suppress
from typing import NamedTuple

import av
from av.bitstream import BitStreamFilterContext

from autocaption_dagster.video.container import Packet, copy_of

_EXTRACTORS = {
    "h264": "h264_mp4toannexb,extract_extradata",
    "hevc": "hevc_mp4toannexb,extract_extradata",
} | dict.fromkeys(("av1", "mpeg1video", "mpeg2video", "mpeg4", "vc1"), "extract_extradata")
_SIZE_FIELDS = {"vp8": slice(6, 10), "vp9": slice(1, 9)}
_PREDICTED_BIT = {"vp8": 0b1, "vp9": 0b100}
_ALPHA_BLOCK = (1).to_bytes(8)
_H264_SLICE = re.compile(rb"\x00\x00\x01([\x01\x21\x41\x61\x25\x45\x65])(.)", re.DOTALL)
_H264_IDR = 5


class Header(NamedTuple):
    parameters: bytes  # The same for keyframes of one size, shape and colour. Empty if not given.
    # A recovery point is flagged as a keyframe, but the picture is whole only some time after it.
    is_recovery_point: bool = False


class HeaderReader:
    def __init__(self, stream: av.VideoStream) -> None:
        self._codec = stream.codec_context.codec.canonical_name
        self._extractor = None
        if filters := _EXTRACTORS.get(self._codec):
            with suppress(av.FFmpegError):  # Whether that is damage is for the decoder to say.
                self._extractor = BitStreamFilterContext(filters, stream)
        self.knows_codec = bool(self._extractor) or self._codec in _SIZE_FIELDS

    def read(self, keyframe: Packet) -> Header:
        if self._codec in _SIZE_FIELDS:
            size = bytes(memoryview(keyframe)[_SIZE_FIELDS[self._codec]])
            return Header(size, _alpha_is_predicted(keyframe, self._codec))
        with suppress(av.FFmpegError):
            for packet in self._extractor.filter(copy_of(keyframe)) if self._extractor else []:
                given = (p for p in (packet, keyframe) if p.has_sidedata("new_extradata"))
                parameters = b"".join(bytes(p.get_sidedata("new_extradata")) for p in given)
                return Header(
                    parameters, self._codec == "h264" and _slice_is_predicted(memoryview(packet))
                )
        return Header(b"")


def _alpha_is_predicted(packet: Packet, codec: str) -> bool:
    """WebM's alpha is a second stream inside the packets, with keyframes of its own."""
    if not packet.has_sidedata("matroska_block_additional"):
        return False
    block = bytes(packet.get_sidedata("matroska_block_additional"))
    return block.startswith(_ALPHA_BLOCK) and any(b & _PREDICTED_BIT[codec] for b in block[8:9])


def _slice_is_predicted(data: memoryview) -> bool:
    found = _H264_SLICE.search(data)
    if not found or found[1][0] & 0x1F == _H264_IDR:
        return False
    # Exp-Golomb codes: macroblock 0, and then slice type 7 or 2, which are the intra ones.
    return found[2][0] != 0b1_0001000 and found[2][0] >> 4 != 0b1_011
