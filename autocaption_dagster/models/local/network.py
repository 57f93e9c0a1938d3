"""A transformers model, and how a chat about a video becomes its inputs."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoProcessor,
)
from transformers.video_utils import VideoMetadata

from autocaption_dagster.errors import UserError
from autocaption_dagster.models.interface import Failure, RoleFailed
from autocaption_dagster.models.local.features import FeatureCache
from autocaption_dagster.models.local.kernels import PACKED_ATTENTION
from autocaption_dagster.models.pins import PinnedModel
from autocaption_dagster.video.video import Video

# The families whose packed results are tested against their plain ones.
_PACKED = {"smolvlm", "qwen2_5_vl", "qwen3_vl", "llama", "qwen2", "qwen3"}


def dtype_of(spec: PinnedModel, device: torch.device) -> torch.dtype:
    automatic = "float32" if device.type == "cpu" else "bfloat16"
    name = automatic if spec.settings.dtype == "auto" else spec.settings.dtype
    dtype: torch.dtype = getattr(torch, name)
    return dtype


class Network:
    """Inference and training both go through this, so they see a video in the same way."""

    def __init__(self, spec: PinnedModel, device: torch.device, features: FeatureCache) -> None:
        self.spec, self.device, self.features = spec, device, features
        source: dict[str, Any] = {
            "pretrained_model_name_or_path": spec.source,
            "revision": spec.hub_revision,
        }
        config = AutoConfig.from_pretrained(**source)
        text = config.get_text_config()
        self.family: str = config.model_type
        self.watches = hasattr(config, "vision_config")
        windowed = "sliding_attention" in (getattr(text, "layer_types", None) or ())
        self.packs = self.family in _PACKED and not windowed
        self.context: float = getattr(text, "max_position_embeddings", float("inf"))

        self.dtype = dtype_of(spec, device)
        attention = {"text_config": PACKED_ATTENTION} if self.watches else PACKED_ATTENTION
        self.processor: Any = AutoProcessor.from_pretrained(**source)
        self.tokenizer = getattr(self.processor, "tokenizer", self.processor)
        if not self.processor.chat_template:
            raise UserError(
                f"{spec.source} has no chat template; choose an instruction-tuned model"
            )
        kind: Any = AutoModelForImageTextToText if self.watches else AutoModelForCausalLM
        self.model: Any = kind.from_pretrained(
            **source, dtype=self.dtype, attn_implementation=attention if self.packs else None
        )
        self.model.to(device).eval().requires_grad_(False)

    def adapt(self, adapter: Path) -> None:
        """Not merged: bfloat16 would round small changes away, and float16 could not hold them."""
        from peft import PeftModel

        PeftModel.from_pretrained(self.model, adapter)

    def chat(self, prompt: str, video: Video | None, reply: str | None = None) -> str:
        """The rendered chat: up to where the reply starts, or to its end if it is given."""
        if video and not self.watches:
            raise UserError(f"{self.spec.source} reads only text, so it cannot watch a video")
        images = self.spec.settings.frames * [{"type": "image"}]
        frames = [{"type": "video"}] if self._takes_video else images

        def turn(role: str, text: str, before: list[dict[str, str]]) -> dict[str, object]:
            return {
                "role": role,
                "content": [*before, {"type": "text", "text": text}] if self.watches else text,
            }

        turns = [turn("user", prompt, frames if video else [])]
        turns += [turn("assistant", reply, [])] if reply else []
        options = {} if self.watches else {"tokenize": False, "enable_thinking": False}
        render = self.processor.apply_chat_template
        chat = str(render(turns, add_generation_prompt=not reply, **options))
        # A margin is read from the first token, so thoughts that the template opens are closed.
        return f"{chat}\n</think>\n\n" if chat.rstrip().endswith("<think>") else chat

    def inputs(self, chat: str, video: Video | None) -> Any:
        """What transformers' own `forward` and `generate` take."""
        # A template that has no opening token of its own leaves it to the tokenizer.
        opened = not self.watches or chat.startswith(self.tokenizer.bos_token or "\0")
        media = self._media(video) if video else {}
        made = self.processor(
            text=[chat], add_special_tokens=not opened, return_tensors="pt", **media
        )
        return made.to(self.device, self.dtype) if video else made.to(self.device)

    def tokens(self, text: str) -> list[int]:
        """Text that spells a control token, such as `<image>`, stays text."""
        tokens: list[int] = self.tokenizer.encode(
            text, add_special_tokens=False, split_special_tokens=True
        )
        return tokens

    @cached_property
    def yes_and_no(self) -> list[list[int]]:
        """The first token of each way to spell each."""
        return [
            sorted(
                {
                    self.tokens(gap + spelling)[0]
                    for gap in ("", " ")
                    for spelling in (word, word.lower())
                }
            )
            for word in ("Yes", "No")
        ]

    def margins(self, logits: torch.Tensor) -> list[float]:
        yes, no = (logits[:, tokens].float().logsumexp(1) for tokens in self.yes_and_no)
        return list((yes - no).tolist())

    def check_fits(self, tokens: int) -> None:
        if tokens > self.context:
            cause = f"a request of {tokens} tokens does not fit the context of {self.spec.source}"
            raise RoleFailed(Failure(cause, of_video=True))

    @property
    def _takes_video(self) -> bool:
        return hasattr(self.processor, "video_processor") and (
            self.packs or self.spec.settings.as_video
        )

    def _media(self, video: Video) -> dict[str, Any]:
        view = self.spec.settings
        frames = video.frames(view.frames, view.pixels, view.reader)
        if not self._takes_video:
            return {"images": [frames.images]}
        # SmolVLM would first blow a frame up to 2,048 pixels, only to shrink it to 512.
        size = (
            {"size": {"longest_edge": max(frames.images[0].size)}}
            if self.family == "smolvlm"
            else {}
        )
        return size | {
            "videos": [np.stack([np.asarray(image) for image in frames.images])],
            "video_metadata": [VideoMetadata(**frames.timing)],
            "do_sample_frames": False,
            "input_data_format": "channels_last",
        }


def choose_device(name: str) -> torch.device:
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu"
    device = torch.device("cuda:0" if name == "cuda" else name)
    if (device.index or 0) >= torch.get_device_module(device).device_count():
        raise UserError(f"setting device = {name!r}: this machine has no such device")
    return device
