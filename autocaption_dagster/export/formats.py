"""Our examples in other trainers' formats, with the settings that keep their order."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq

from autocaption_dagster.store.tables import Row


@dataclass(frozen=True)
class Sample:
    media: list[str]  # The video's file, or for TRL its frames'.
    prompt: str
    chosen: str
    rejected: str | None


def llama_factory(sets: dict[str, list[Sample]], folder: Path, out: Path) -> None:
    """Each writer fills `folder`, which then becomes `out`. The sets are `dpo` and `sft`."""

    def row(sample: Sample) -> Row:
        asked = {"from": "human", "value": f"<video>{sample.prompt}"}
        chosen, rejected = ({"from": "gpt", "value": t} for t in (sample.chosen, sample.rejected))
        if sample.rejected is None:
            return {"conversations": [asked, chosen], "videos": sample.media}
        pair = {"chosen": chosen, "rejected": rejected}
        return {"conversations": [asked], **pair, "videos": sample.media}

    info = {}
    for stage, samples in sets.items():
        rows = [*map(row, samples)]
        write_lines(folder / f"{stage}.jsonl", rows)
        info[f"autocaption_{stage}"] = {
            "file_name": f"{stage}.jsonl",
            "formatting": "sharegpt",
            "ranking": stage == "dpo",
            "columns": {"messages" if name == "conversations" else name: name for name in rows[0]},
        }
        data = {"dataset": f"autocaption_{stage}", "dataset_dir": str(out)}
        # At its default of 2,048 tokens, it would cut captions that follow a long video.
        kept = {"disable_shuffling": True, "cutoff_len": 32768}
        _write(folder / f"{stage}.yaml", {"stage": stage, "do_train": True} | data | kept)
    _write(folder / "dataset_info.json", info)


def ms_swift(sets: dict[str, list[Sample]], folder: Path, out: Path) -> None:
    def row(sample: Sample) -> Row:
        turns = _turn("user", f"<video>{sample.prompt}") + _turn("assistant", sample.chosen)
        rejected = {} if sample.rejected is None else {"rejected_response": sample.rejected}
        return {"messages": turns, **rejected, "videos": sample.media}

    for stage, samples in sets.items():
        write_lines(folder / f"{stage}.jsonl", map(row, samples))
        data = {"dataset": [str(out / f"{stage}.jsonl")]}
        kept = {"dataset_shuffle": False, "train_dataloader_shuffle": False}
        kind = {"rlhf_type": "dpo"} if stage == "dpo" else {}
        _write(folder / f"{stage}.yaml", kind | data | kept)


def trl(sets: dict[str, list[Sample]], folder: Path, out: Path) -> None:
    """Parquet, since it records that `images` names pictures. TRL has no video column."""
    from datasets import Dataset, Image, List

    def row(sample: Sample) -> Row:
        asked, chosen = _turn("user", sample.prompt), _turn("assistant", sample.chosen)
        if sample.rejected is None:
            return {"prompt": asked, "completion": chosen, "images": sample.media}
        rejected = _turn("assistant", sample.rejected)
        return {"prompt": asked, "chosen": chosen, "rejected": rejected, "images": sample.media}

    for stage, samples in sets.items():
        dataset = Dataset.from_list([*map(row, samples)]).cast_column("images", List(Image()))
        pq.write_table(dataset.data.table, folder / f"{stage}.parquet")
        kept = {"train_sampling_strategy": "sequential", "max_length": None}
        _write(folder / f"{stage}.yaml", kept)


def _turn(role: str, text: str) -> list[Row]:
    return [{"role": role, "content": text}]


def _write(file: Path, value: Row) -> None:
    """JSON is also YAML."""
    file.write_text(json.dumps(value, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def write_lines(file: Path, rows: Iterable[Row]) -> None:
    file.write_text("".join(f"{json.dumps(row)}\n" for row in rows), encoding="utf-8")
