"""Log-probabilities of chosen and rejected captions, from one pass over their shared video."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from autocaption_dagster.models.local.packing import pack
from autocaption_dagster.models.local.prefix import Splitter
from autocaption_dagster.video.video import Video


@dataclass(frozen=True)
class Pair:
    video: Video
    prompt: str
    chosen: str
    rejected: str | None = None  # Supervised fine-tuning has none, and nor has a rehearsal.

    @property
    def captions(self) -> list[str]:
        return [self.chosen] if self.rejected is None else [self.chosen, self.rejected]


def log_probabilities(model: nn.Module, splitter: Splitter, pairs: Sequence[Pair]) -> Tensor:
    """A row of (chosen, rejected) for each of one video's pairs. No caption is shortened.

    The sequence is `video | prompt | chosen | rejected`. Each caption sees the video, its prompt
    and itself, at the positions that it would have alone.
    """
    video = pairs[0].video
    texts = [(pair.prompt, caption) for pair in pairs for caption in pair.captions]
    prompts = [splitter.prompt_tokens(prompt, video) for prompt, _ in texts]
    captions = [caption_tokens(splitter, caption) for _, caption in texts]
    packed = pack(
        [prompt + caption[:-1] for prompt, caption in zip(prompts, captions, strict=True)]
    )

    prefix = splitter.prefix(video)
    start = len(prefix)
    splitter.network.check_fits(start + max(map(len, packed.paths)))
    sees = torch.ones(2 * [start + len(packed.tokens)], dtype=torch.bool).tril()
    sees[start:, start:] = packed.sees
    predicting = [
        start + place
        for path, caption in zip(packed.paths, captions, strict=True)
        for place in path[-len(caption) :]
    ]
    inputs = splitter.inputs(
        torch.cat([prefix.tokens, packed.tokens]),
        torch.cat([prefix.positions, prefix.following(packed.depths)], dim=1),
        sees,
        predicting,
        prefix.features,
    )
    logits = model(**inputs, use_cache=False).logits[0].split([len(c) for c in captions])
    return by_pair([*map(log_probability, logits, captions, strict=True)], pairs)


def by_pair(sums: list[Tensor], pairs: Sequence[Pair]) -> Tensor:
    """A row for each pair. Beside whole pairs, one with no rejected caption gets a 0 for it."""
    rows = torch.stack(sums).split([len(pair.captions) for pair in pairs])
    return nn.utils.rnn.pad_sequence(list(rows), batch_first=True)


def caption_tokens(splitter: Splitter, caption: str) -> list[int]:
    """The tokens that are learnt, which include where the caption stops."""
    return [*splitter.reply_tokens(caption), splitter.end_of_turn]


def log_probability(logits: Tensor, tokens: list[int]) -> Tensor:
    targets = torch.tensor(tokens, device=logits.device)
    return -nn.functional.cross_entropy(logits.float(), targets, reduction="sum")
