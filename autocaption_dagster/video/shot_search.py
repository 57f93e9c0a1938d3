"""Finds a file's shots, with several decoder processes at once."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from autocaption_dagster.progress import progress
from autocaption_dagster.video.clips import Shots
from autocaption_dagster.video.isolation import AT_ONCE, apart
from autocaption_dagster.video.shots import shot_changes
from autocaption_dagster.video.thumbnails import SECTION_PICTURES, Section, Thumbnails
from autocaption_dagster.video.video import Video

_PICTURES_IN_TIME = 250


def find_shots(video: Video) -> Shots:
    kept = video.kept_timeline
    with video.on_disk() as file, ThreadPoolExecutor(AT_ONCE) as pool:
        sections: list[Section] = apart("thumbnails:sections", file, kept)

        def decode(section: Section) -> Thumbnails:
            effort = section.pictures / _PICTURES_IN_TIME
            found: Thumbnails = apart(
                "thumbnails:thumbnails", file, kept, section.span, effort=effort
            )
            return found

        def pieces() -> Iterator[Thumbnails]:
            with progress(f"Finding shots in {video.path.name}", len(sections)) as advance:
                for times, pictures in pool.map(decode, sections, buffersize=2 * AT_ONCE):
                    for start in range(0, len(times), SECTION_PICTURES):  # Keyframes may be rare.
                        piece = slice(start, start + SECTION_PICTURES)
                        yield Thumbnails(times[piece], pictures[piece])
                    advance()

        return Shots(shot_changes(pieces()), sections[-1].span.end_s)
