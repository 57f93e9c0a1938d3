"""A visual question answering model of the BLIP family, as a verifier.

It is no chat model, so it shares neither weights nor habits with the describer whom it checks.
"""

from collections.abc import Sequence
from itertools import batched
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoConfig, BlipForQuestionAnswering, BlipProcessor

from autocaption_dagster.errors import UserError
from autocaption_dagster.hashing import digest
from autocaption_dagster.models.interface import Answer
from autocaption_dagster.models.local.features import FeatureCache
from autocaption_dagster.models.local.network import dtype_of
from autocaption_dagster.models.pins import PinnedModel
from autocaption_dagster.video.video import Video

_QUESTIONS_AT_ONCE = 32


class VqaModel:
    """A question attends to all the frames at once, as in the BLIP paper's video tasks."""

    def __init__(self, spec: PinnedModel, device: torch.device, features: FeatureCache) -> None:
        self._spec, self._device, self._features = spec, device, features
        source, pinned = spec.source, dict[str, Any](revision=spec.hub_revision)
        kind: Any = BlipForQuestionAnswering
        if AutoConfig.from_pretrained(source, **pinned).architectures != [kind.__name__]:
            raise UserError(f"the vqa backend takes a BLIP VQA model, and {source} is not one")
        self._processor: Any = BlipProcessor.from_pretrained(source, **pinned)
        self._model = kind.from_pretrained(source, **pinned, dtype=dtype_of(spec, device))
        self._model.to(device).eval().requires_grad_(False)
        for layer in self._model.text_encoder.encoder.layer:
            layer.crossattention.self = _SharedFrames(layer.crossattention.self)
        for layer in self._model.text_decoder.bert.encoder.layer:
            layer.crossattention.self.register_forward_pre_hook(_pass_mask, with_kwargs=True)
        self._shown: tuple[str, Tensor] | None = None

    async def answer(self, video: Video, questions: Sequence[str]) -> list[Answer]:
        frames, answers = self._frames(video), dict[str, Answer]()
        for some in batched(dict.fromkeys(questions), _QUESTIONS_AT_ONCE, strict=False):
            answers |= zip(some, self._answer(frames, some), strict=True)
        return [answers[question] for question in questions]

    @torch.inference_mode()
    def _answer(self, frames: Tensor, questions: Sequence[str]) -> list[Answer]:
        """The questions stand in one row, with no padding, and each sees only its own words."""
        model, tokenizer = self._model, self._processor.tokenizer
        asked = tokenizer(questions, truncation=True, split_special_tokens=True).input_ids
        with self._device:
            numbers = torch.arange(len(asked))
            words = torch.tensor([[word for question in asked for word in question]])
            places = torch.cat([torch.arange(len(question)) for question in asked])[None]
            owners = numbers.repeat_interleave(torch.tensor([len(question) for question in asked]))
        mask = self._own(owners, owners)
        read = model.text_encoder(words, mask, places, encoder_hidden_states=frames)[0]
        logits = model.text_decoder(
            torch.full_like(numbers, model.decoder_start_token_id)[None],
            self._own(numbers, numbers),
            torch.zeros_like(numbers)[None],
            encoder_hidden_states=read,
            encoder_attention_mask=self._own(numbers, owners),
            use_cache=False,
        ).logits[0]
        yes, no = tokenizer.convert_tokens_to_ids(["yes", "no"])
        margins = (logits[:, yes] - logits[:, no]).tolist()
        return [Answer(m > 0, m, len(question)) for m, question in zip(margins, asked, strict=True)]

    def _own(self, queries: Tensor, keys: Tensor) -> Tensor:
        """The mask by which a token attends only to those of the same question."""
        mask = torch.where(queries[:, None] == keys, 0, -torch.inf)
        return mask.to(self._model.dtype)[None, None]

    def _frames(self, video: Video) -> Tensor:
        """The same tensor for as long as the video is the same."""
        key = digest(video.cache_key, self._spec.identity)
        if not self._shown or self._shown[0] != key:
            features = self._features.get(video.id, key, lambda: self._encode(video))
            self._shown = key, features["frames"].to(self._device, self._model.dtype)
        return self._shown[1]

    @torch.inference_mode()
    def _encode(self, video: Video) -> dict[str, Tensor]:
        view = self._spec.settings
        images = video.frames(view.frames, view.pixels, view.reader).images
        pixels = self._processor.image_processor(images, return_tensors="pt").pixel_values
        pixels = pixels.to(self._device, self._model.dtype)
        encoded = [self._model.vision_model(one)[0] for one in pixels.split(1)]
        return {"frames": torch.cat(encoded, dim=1).cpu()}


def _pass_mask(_: nn.Module, given: Any, named: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """transformers passes this mask by the wrong name, so an answer would read every question."""
    return given, {"encoder_attention_mask": named["attention_mask"]} | named


class _SharedFrames(nn.Module):
    """Cross-attention that makes a video's keys and values once, and not for each question."""

    def __init__(self, plain: Any) -> None:
        super().__init__()
        self.plain = plain
        self._made: tuple[Tensor, Tensor, Tensor] | None = None

    def forward(
        self, words: Tensor, encoder_hidden_states: Tensor, **_: object
    ) -> tuple[Tensor, None]:
        plain, frames = self.plain, encoder_hidden_states
        if not self._made or self._made[0] is not frames:
            self._made = frames, self._heads(plain.key(frames)), self._heads(plain.value(frames))
        queries = self._heads(plain.query(words))
        attended = nn.functional.scaled_dot_product_attention(queries, *self._made[1:])
        return attended.transpose(1, 2).reshape(words.shape), None

    def _heads(self, states: Tensor) -> Tensor:
        return states.view(*states.shape[:2], self.plain.num_attention_heads, -1).transpose(1, 2)
