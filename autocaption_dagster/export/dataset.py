"""`export` of `dataset_captions`: as Parquet, or with the videos as WebDataset's shards."""

import json
import os
import tarfile
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from io import BytesIO
from itertools import count, groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.parquet as pq

from autocaption_dagster.errors import BadVideo, UserError
from autocaption_dagster.files import new_folder, replacing
from autocaption_dagster.pipeline.outputs import by_video
from autocaption_dagster.pipeline.pipeline import Pipeline
from autocaption_dagster.progress import log, progress
from autocaption_dagster.store.manifest import Partition
from autocaption_dagster.store.tables import Row
from autocaption_dagster.store.tables.dataset import DATASET_CAPTIONS
from autocaption_dagster.store.tables.videos import RAW_VIDEOS
from autocaption_dagster.video.video import Video

SHARD_BYTES = 10**9
_OF_THE_VIDEO = "path start_s end_s split family genre duration_s width height".split()
_SCHEMA = pa.schema(
    {name: kind for name, (kind, _) in DATASET_CAPTIONS.stage_columns.items()}
    | {name: RAW_VIDEOS.schema.field(name).type for name in _OF_THE_VIDEO}
)


def export_captions(pipeline: Pipeline, out: Path) -> None:
    def write(file: Path) -> None:
        with pq.ParquetWriter(file, _SCHEMA, compression="zstd") as writer:
            for rows in _batches(pipeline):
                writer.write_table(pa.Table.from_pylist(rows, _SCHEMA))

    if out.suffix != ".parquet":
        with new_folder(out) as draft:
            write(draft / "captions.parquet")
    elif os.path.lexists(out):
        raise UserError(f"{out} exists already; choose a new file")
    else:
        with replacing(out) as draft:
            write(draft)


def export_shards(pipeline: Pipeline, out: Path, dimension: str | None) -> None:
    """`dimension` is that of each sample's text. Unset, it is the table's first."""
    with new_folder(out) as draft:
        videos = by_video(row for rows in _batches(pipeline) for row in rows).values()
        known = list(dict.fromkeys(r["dimension"] for r in max(videos, key=len)))
        chosen = dimension or known[0]
        samples = [_sample(r, rows) for rows in videos for r in rows if r["dimension"] == chosen]
        if not samples:
            raise UserError(f"dataset_captions has no {chosen!r}; it has {', '.join(known)}")
        if lacking := len(videos) - len(samples):
            log.warning("%d videos have no %s caption, and are left out.", lacking, chosen)
        samples.sort(key=lambda sample: sample["split"])
        with closing(_with_files(samples, pipeline.video_finder(), draft)) as files:
            for split, own in groupby(files, lambda pair: pair[0]["split"]):
                _write_shards(own, (draft / f"{split}-{number:06}.tar" for number in count()))
        if not any(draft.iterdir()):
            raise UserError("none of the videos could be written")


def _batches(pipeline: Pipeline) -> Iterator[list[Row]]:
    """Each batch's captions, with what `raw_videos` says of their videos."""
    store, status, written, failed = pipeline.store, pipeline.status(), 0, 0
    present = {row["video_id"] for row in pipeline.index_rows() if row["path"]}
    for partition in status.partitions(DATASET_CAPTIONS.name):
        head, taken_in = map(
            store.current, (partition, Partition(RAW_VIDEOS.name, partition.batch))
        )
        if not (head and taken_in):
            continue
        files = {
            file["video_id"]: {key: file[key] for key in _OF_THE_VIDEO}
            for file in store.rows(taken_in)
            if file["status"] == "ok" and file["video_id"] in present
        }
        rows = [
            row | files[row["video_id"]] for row in store.rows(head) if row["video_id"] in files
        ]
        usable = [row for row in rows if row["caption"] is not None]
        written, failed = written + len(usable), failed + len(rows) - len(usable)
        if usable:
            yield usable
    if not written:
        raise UserError(
            "there are no captions; `autocaption run --until dataset_captions` writes them"
        )
    if failed:
        log.warning("%d captions failed, and are left out; `run --retry` asks again.", failed)
    for partition in status.partitions(DATASET_CAPTIONS.name):
        if why := status.pending(partition):
            log.warning("%s is not up to date (%s), and is exported as it is.", partition, why[0])
            break


def _sample(chosen: Row, captions: list[Row]) -> Row:
    """It has no null, since `datasets` takes each field's type from the first few samples."""
    filled = {
        "start_s": chosen["start_s"] or 0.0,
        "end_s": chosen["end_s"] or chosen["duration_s"],
        "family": chosen["family"] or chosen["video_id"],
        "genre": chosen["genre"] or "",
    }
    each = [{key: row[key] for key in ("dimension", "caption", "cut")} for row in captions]
    return chosen | filled | {"captions": each}


def _with_files(
    samples: list[Row], find: Callable[[str], Video], folder: Path
) -> Generator[tuple[Row, Path]]:
    """A file is deleted once its taker has moved on, and only a few are made ahead."""
    with (
        TemporaryDirectory(dir=folder) as scratch,
        progress("Exporting", len(samples)) as advance,
        ThreadPoolExecutor(at_once := os.process_cpu_count() or 1) as pool,
    ):

        def make(sample: Row) -> Path | None:
            video = find(sample["video_id"])
            try:
                video.write_mp4(file := Path(scratch, f"{video.id}.mp4"))
            except BadVideo as fault:
                log.warning("%s (%s) is left out: %s.", video.id, video.address, fault)
                return None
            return file

        for sample, file in zip(samples, pool.map(make, samples, buffersize=at_once), strict=True):
            if file:
                yield sample, file
                file.unlink()
            advance()


def _write_shards(samples: Iterable[tuple[Row, Path]], names: Iterator[Path]) -> None:
    waiting = iter(samples)
    for first in waiting:
        with tarfile.open(next(names), "w") as shard:
            _add(shard, *first)
            while shard.offset < SHARD_BYTES and (sample := next(waiting, None)):
                _add(shard, *sample)


def _add(shard: tarfile.TarFile, sample: Row, video: Path) -> None:
    member = tarfile.TarInfo(video.name)
    member.size = video.stat().st_size
    with video.open("rb") as data:
        shard.addfile(member, data)
    for suffix, text in (("txt", sample["caption"]), ("json", json.dumps(sample))):
        member = tarfile.TarInfo(f"{sample['video_id']}.{suffix}")
        member.size = len(encoded := text.encode())
        shard.addfile(member, BytesIO(encoded))
