"""A stream's keyframes, and the formats that they begin."""

import av
from av.codec.context import Flags, Flags2

from autocaption_dagster.video.container import Packet, copy_of, decoded
from autocaption_dagster.video.display import Format, Orientation
from autocaption_dagster.video.headers import HeaderReader


class Survey:
    """Decodes one keyframe for each distinct header, so as a rule only the first."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._decoder, self._headers = stream.codec_context, HeaderReader(stream)
        self._decoder.thread_count = 1
        # So that a recovery point gives a frame too.
        self._decoder.flags |= Flags.output_corrupt
        self._decoder.flags2 |= Flags2.show_all
        self._known: dict[bytes, Format] = {}
        self._parameters: bytes | None = None
        self._last: tuple[int, Packet] | None = None
        self.keyframes: list[int] = []
        self.recovery_points: list[int] = []
        self.formats: dict[int, Format] = {}  # By the number of a part's first packet.
        self.orientation: Orientation | None = None

    def add(self, number: int, packet: Packet) -> None:
        if not packet.is_keyframe:  # The first packet may be one without being flagged.
            frame = self._decode(packet)
            if frame is None or not frame.key_frame:
                return
        header = self._headers.read(packet)
        (self.recovery_points if header.is_recovery_point else self.keyframes).append(number)
        self._last = number, packet
        changed = header.parameters and header.parameters != self._parameters
        if self.formats and not changed:
            return
        if format := self._known.get(header.parameters) or self._format(packet):
            self.formats[number] = self._known[header.parameters] = format
            self._parameters = header.parameters

    def finish(self) -> None:
        """Where headers tell nothing, the last keyframe shows whether the format has changed."""
        if self._headers.knows_codec or not self._last or self._last[0] in self.formats:
            return
        number, packet = self._last
        if (format := self._format(packet)) and format not in self.formats.values():
            self.formats[number] = format

    def _format(self, packet: Packet) -> Format | None:
        if (frame := self._decode(packet)) is None:
            return None
        self.orientation = self.orientation or Orientation.of(frame)
        return Format.of(frame, float(self._decoder.sample_aspect_ratio or 1))

    def _decode(self, packet: Packet) -> av.VideoFrame | None:
        frames = list(decoded(self._decoder, [copy_of(packet)], forgiving=True))
        return frames[0] if frames else None
