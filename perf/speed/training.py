"""`dpo`: three epochs from video files to a saved adapter, against stock TRL given the frames."""

import gc
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp

import torch
from datasets import Dataset
from peft import LoraConfig
from transformers import PrinterCallback
from trl import DPOConfig, DPOTrainer

from autocaption_dagster.models.local.network import Network
from autocaption_dagster.settings.training import TrainingSettings
from autocaption_dagster.training.dpo import train
from autocaption_dagster.training.packed import Pair
from perf.speed.bench import Bench, Result
from perf.speed.traces import Writer

_LAYERS = r".*(text|language)_model\..*\.(q|k|v|o|gate|up|down)_proj"
# Stock TRL takes a minute a step on a CPU with the profile's four. Fewer frames lower the ratio.
_FRAMES_ON_A_CPU = 2


def dpo(bench: Bench) -> Result:
    [spec], on_gpu = bench.cast("trainee"), bench.device.type == "cuda"
    if not on_gpu:
        spec = replace(spec, settings=spec.settings.model_copy(update={"frames": _FRAMES_ON_A_CPU}))
    recipe = bench.settings.training.model_copy(update={"epochs": 3})
    seconds, peaks, scaled = [], [], not (on_gpu or bench.whole)
    torch.backends.cuda.enable_cudnn_sdp(True)  # The default, for which TRL pads its batches.
    for trainer in (train, stock):
        # A GPU compiles and loads kernels at first use, which a real run would not notice.
        for warm_up in [True, False] if on_gpu else [False]:
            network = None
            gc.collect()
            torch.cuda.empty_cache()
            network = bench.network(spec, stock=trainer is stock)
            pairs, folder = _pairs(bench, network), Path(mkdtemp(dir=bench.folder))
            if warm_up:
                trainer(network, pairs[:1], recipe.model_copy(update={"epochs": 1}), 0, folder)
                torch.cuda.reset_peak_memory_stats()
        # TRL keeps nothing from one epoch to the next, so on a CPU one stands for all.
        epochs = 1 if trainer is stock and scaled else recipe.epochs
        some = recipe.model_copy(update={"epochs": epochs})
        seconds.append(
            bench.time(trainer, network, pairs, some, 0, folder) * recipe.epochs / epochs
        )
        peaks += [f"{torch.cuda.max_memory_reserved() / 1e9:.1f} GB"] if on_gpu else []
    rates = [f"{3 * len(pairs) / own:.3g}" for own in seconds]
    note = f"{len(pairs)} pairs, {spec.settings.frames} frames; {' against '.join(rates)} pairs/s"
    note += "; the baseline is scaled from one epoch" if scaled else ""
    return Result(*seconds, note + (f"; peak {' against '.join(peaks)}" if peaks else ""))


def stock(
    network: Network, pairs: list[Pair], recipe: TrainingSettings, seed: int, folder: Path
) -> None:
    """DPOTrainer with the same recipe. It has no video path, so the frames are images."""
    view, processor, on_gpu = (
        network.spec.settings,
        network.processor,
        network.device.type == "cuda",
    )
    if network.family == "smolvlm":  # Or each frame would be blown up and cut into 17 tiles.
        processor.image_processor.do_image_splitting = False
        processor.image_processor.size = dict(processor.video_processor.max_image_size)
    rows = [
        {
            "prompt": [{"role": "user", "content": pair.prompt}],
            "chosen": [{"role": "assistant", "content": pair.chosen}],
            "rejected": [{"role": "assistant", "content": pair.rejected}],
        }
        for pair in pairs
    ]
    # Held in memory, which spares it writing and reading them as PNG files.
    frames = [pair.video.frames(view.frames, view.pixels).images for pair in pairs]
    data = Dataset.from_dict({"images": range(len(pairs))}).with_transform(
        lambda batch: {
            "images": [frames[i] for i in batch["images"]],
            **{part: [rows[i][part] for i in batch["images"]] for part in rows[0]},
        }
    )
    trainer = DPOTrainer(
        model=network.model,
        args=DPOConfig(
            output_dir=str(folder),
            num_train_epochs=recipe.epochs,
            per_device_train_batch_size=1,
            gradient_accumulation_steps=recipe.batch_size,
            learning_rate=recipe.learning_rate,
            beta=recipe.beta,
            max_length=None,
            disable_dropout=False,
            activation_checkpointing=recipe.gradient_checkpointing,
            bf16=on_gpu,
            dataloader_num_workers=4 if on_gpu else 0,
            dataloader_persistent_workers=on_gpu,
            dataloader_pin_memory=on_gpu,
            seed=seed,
            save_strategy="no",
            disable_tqdm=True,
            report_to="none",
        ),
        train_dataset=data,
        processing_class=processor,
        peft_config=LoraConfig(
            r=recipe.lora_rank,
            lora_alpha=recipe.lora_alpha,
            lora_dropout=recipe.lora_dropout,
            target_modules=_LAYERS,
        ),
    )
    trainer.remove_callback(PrinterCallback)
    with redirect_stdout(sys.stderr):
        trainer.train()
    trainer.model.save_pretrained(folder / "adapter", save_embedding_layers=False)


def _pairs(bench: Bench, network: Network) -> list[Pair]:
    writer, (videos, each) = Writer(bench.size.profile), bench.size.pairs

    def caption(tokens: int) -> str:
        return str(network.tokenizer.decode(network.tokens(writer.text(tokens // 5))[:tokens]))

    # No two are equally long, as in real data.
    return [
        Pair(video, prompt, *(caption(n + 2 * i + j) for n in bench.size.caption_tokens))
        for j, video in enumerate(bench.videos[:videos])
        for i, prompt in enumerate(writer.dimensions()[:each])
    ]
