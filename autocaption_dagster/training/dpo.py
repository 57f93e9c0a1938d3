"""TRL's DPO trainer, made to see the video and to keep the curriculum's order."""

import math
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from peft import LoraConfig, set_peft_model_state_dict
from peft.helpers import disable_input_dtype_casting
from safetensors.torch import load_file
from torch import Tensor, nn
from transformers import PrinterCallback
from trl.trainer.dpo_trainer import DPOTrainer

from autocaption_dagster.errors import UserError
from autocaption_dagster.hashing import digest, seed_from
from autocaption_dagster.models.local.network import Network
from autocaption_dagster.models.local.prefix import Splitter
from autocaption_dagster.progress import progress
from autocaption_dagster.settings.training import TrainingSettings
from autocaption_dagster.store.tables import Row
from autocaption_dagster.training import packed, plain
from autocaption_dagster.training.arguments import arguments
from autocaption_dagster.training.curriculum import turns
from autocaption_dagster.training.packed import Pair

_LANGUAGE_MODEL_LAYERS = r".*(text|language)_model\..*\.(q|k|v|o|gate|up|down)_proj"
_PAIRS_TO_MEASURE = 256
_NOISE = 1e-4  # Before the first step, a margin is 0 but for rounding.
_CURVES = ("loss", "margin", "accuracy")
_REFERENCE_VERSION = 1  # Raise it when the same captions get other log-probabilities.


def train(
    network: Network,
    pairs: Sequence[Pair],
    settings: TrainingSettings,
    seed: int,
    folder: Path,
    start: Path | None = None,
) -> Row:
    """Trains on `pairs` in their order, resuming from `folder`, and writes `folder`/adapter.

    Under DPO, one with no rejected caption is rehearsed beside each whole pair of its video.
    It goes on from any adapter in `start`, which is then DPO's reference too.
    Under accelerate, every process calls this with the same arguments and its own `network`.
    """
    rehearsed = []
    if settings.objective == "sft":
        pairs = [replace(pair, rejected=None) for pair in pairs]
    else:
        rehearsed = [pair for pair in pairs if pair.rejected is None]
        pairs = [pair for pair in pairs if pair.rejected is not None]
    trainer = CurriculumTrainer(network, pairs, settings, seed, folder, start, rehearsed)
    tuned: Any = trainer.model
    with redirect_stdout(sys.stderr), disable_input_dtype_casting(tuned, trainer.in_bfloat16):
        trainer.train(resume_from_checkpoint=_last_whole_save(folder))
        measured = trainer.measure()
    if trainer.is_world_process_zero():
        tuned.peft_config["default"].revision = network.spec.hub_revision
        tuned.save_pretrained(folder / "adapter", save_embedding_layers=False)
    logs = [entry for entry in trainer.state.log_history if "loss" in entry]
    curves = {f"curve_{name}": [e[name] for e in logs if name in e] or None for name in _CURVES}
    return {"pairs": len(pairs), "steps": trainer.state.global_step} | measured | curves


def reward_margins(policy: Tensor, reference: Tensor, beta: float) -> Tensor:
    """How much more the policy favours chosen over rejected than the reference does."""
    chosen, rejected = (beta * (policy - reference)).unbind(1)
    return chosen - rejected


class CurriculumTrainer(DPOTrainer):
    """The stock trainer drops a `videos` column, so the dataset holds only each pair's position."""

    def __init__(
        self,
        network: Network,
        pairs: Sequence[Pair],
        settings: TrainingSettings,
        seed: int,
        folder: Path,
        start: Path | None = None,
        rehearsed: Sequence[Pair] = (),
    ) -> None:
        self._rehearsed = defaultdict(list)
        for pair in rehearsed:
            self._rehearsed[pair.video.id].append(pair)
        self._network, self._splitter, self._pairs = network, Splitter(network), pairs
        self._settings, self.in_bfloat16 = settings, network.dtype == torch.bfloat16
        self._margins = torch.zeros(3, device=network.device)  # Their sum, wins and count.
        self.args = arguments(settings, len(pairs), seed, network.device, folder)
        dealt = turns(len(pairs), settings.batch_size, self.args.world_size)
        super().__init__(
            model=network.model,
            args=self.args,
            train_dataset=Dataset.from_list(dealt),
            processing_class=network.tokenizer,
            data_collator=lambda batch: batch[0],
            peft_config=LoraConfig(
                r=settings.lora_rank,
                lora_alpha=settings.lora_alpha,
                lora_dropout=settings.lora_dropout,
                target_modules=_LANGUAGE_MODEL_LAYERS,
            ),
        )
        self.model_accepts_loss_kwargs = False  # Makes a step's loss the mean over its pairs.
        self.remove_callback(PrinterCallback)
        if start:  # Otherwise LoRA starts at zero, and the model is the base.
            set_peft_model_state_dict(self.model, load_file(start / "adapter_model.safetensors"))
        self._reference, self._start = None, start
        if settings.objective == "dpo":
            self._reference = self._by_video(self._stored_reference, pairs, "Reference pass")

    def train(self, *args: Any, **options: Any) -> Any:
        total = self._settings.epochs * len(self.get_train_dataloader())
        with self._progress("Training", total) as self._advance:
            return super().train(*args, **options)

    def compute_loss(self, model: nn.Module, inputs: dict[str, Any], *_: Any, **__: Any) -> Tensor:
        position, weight = inputs["position"], float(inputs["weight"])
        pair = self._pairs[position]
        # Dropout then falls the same way whichever process has the pair.
        torch.manual_seed(seed_from(self.args.seed, self.state.global_step, position))
        shown = [pair, *self._rehearsed[pair.video.id]]
        policy = self._log_probabilities(model, shown)
        self._advance()
        lengths = [len(packed.caption_tokens(self._splitter, each.chosen)) for each in shown]
        likelihood = (policy[:, 0] / policy.new_tensor(lengths)).sum()
        if self._reference is None:
            return -weight * likelihood
        [margin] = reward_margins(policy[:1], self._reference[position], self.beta)
        if weight:
            self._margins += torch.stack(
                [margin, margin > _NOISE, torch.ones_like(margin)]
            ).detach()
        preference = nn.functional.logsigmoid(margin)
        return -weight * (preference + self._settings.likelihood_weight * likelihood)

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        total, wins, count = self.accelerator.reduce(self._margins, "sum").tolist()
        self._margins.zero_()
        rewards = {"margin": total / count, "accuracy": wins / count} if count else {}
        super().log(logs | rewards, start_time)

    def measure(self) -> Row:
        """The finished adapter's margin, without dropout, on pairs from the whole curriculum."""
        stride = math.ceil(len(self._pairs) / _PAIRS_TO_MEASURE)
        compute = partial(self._log_probabilities, self._evaluating())
        policy = self._by_video(compute, self._pairs[::stride], "Measuring")
        if not policy.isfinite().all():
            raise UserError(
                "training diverged, so no adapter was kept; lower training.learning_rate"
            )
        if self._reference is None:
            return {"margin": None, "accuracy": None}
        margins = reward_margins(policy, self._reference[::stride], self.beta)
        return {"margin": margins.mean().item(), "accuracy": (margins > 0).float().mean().item()}

    def _evaluating(self) -> Any:
        """The model, with its dropout off until the next training step."""
        model: Any = self.model
        return model.eval()

    def _prepare_dataset(self, dataset: Any, *_: Any, **__: Any) -> Any:
        return dataset

    def _log_probabilities(self, model: nn.Module, pairs: Sequence[Pair]) -> Tensor:
        """LoRA's weights stay in float32, and its arithmetic follows the model's bfloat16."""
        path = packed if self._network.packs else plain
        with torch.autocast(self._network.device.type, torch.bfloat16, self.in_bfloat16):
            scores: Tensor = path.log_probabilities(model, self._splitter, pairs)
        return scores

    def _stored_reference(self, pairs: Sequence[Pair]) -> Tensor:
        network, texts = self._network, [(pair.prompt, *pair.captions) for pair in pairs]
        model = network.spec.identity, str(network.dtype), _REFERENCE_VERSION
        adapter, untrained = [self._start.name] if self._start else [], self._evaluating()
        return network.features.get(
            pairs[0].video.id,
            digest(pairs[0].video.cache_key, model, texts, *adapter),
            lambda: {"reference": self._log_probabilities(untrained, pairs).cpu()},
        )["reference"]

    @torch.no_grad()
    def _by_video(
        self, compute: Callable[[Sequence[Pair]], Tensor], pairs: Sequence[Pair], label: str
    ) -> Tensor:
        """All the pairs of a video share one pass, and the processes share the videos."""
        by_video = defaultdict(list)
        for position, pair in sorted(enumerate(pairs), key=lambda p: (p[1].video.id, p[1].prompt)):
            by_video[pair.video.id].append(position)
        share = list(by_video.values())[self.args.process_index :: self.args.world_size]
        result = torch.zeros(len(pairs), len(pairs[0].captions), device=self._network.device)
        with self._progress(label, len(share)) as advance:
            for positions in share:
                result[positions] = compute([pairs[p] for p in positions]).to(result.device)
                advance()
        if self.args.world_size > 1:
            torch.distributed.all_reduce(result)
        return result

    def _progress(self, label: str, total: int) -> AbstractContextManager[Callable[[], None]]:
        return nullcontext(lambda: None) if self.args.process_index else progress(label, total)


def _last_whole_save(folder: Path) -> str | None:
    """The trainer writes its state last, so a save that was killed has none, or part of one."""
    states = folder.glob("checkpoint-*/trainer_state.json")
    saves = [state.parent for state in states if state.read_bytes().endswith(b"\n}\n")]
    return str(max(saves, key=lambda save: int(save.name.partition("-")[2]))) if saves else None
