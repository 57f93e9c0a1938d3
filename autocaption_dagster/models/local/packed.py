"""The fast path: a video is prefilled once, and its requests run packed behind it."""

from collections.abc import Sequence

import torch
from torch import Tensor

from autocaption_dagster.models.interface import Answer, Reply, Request
from autocaption_dagster.models.local.decoder import Decoder
from autocaption_dagster.models.local.kernels import halve_weights
from autocaption_dagster.models.local.network import Network
from autocaption_dagster.models.local.packing import Pack, pack
from autocaption_dagster.models.local.prefix import Splitter
from autocaption_dagster.models.local.sampling import FULL_STOP, Draft
from autocaption_dagster.video.video import Video

# A pack's attention grows with the square of its length, so long lists go in several.
_QUESTIONS_A_PACK = 64
_REPLIES_A_PACK = 16


class PackedModel:
    def __init__(self, network: Network) -> None:
        self.network, self.splitter = network, Splitter(network)
        halve_weights(network.model)
        # One for each kind, since a model in several roles turns between a video and plain text.
        self._decoders = Decoder(self.splitter), Decoder(self.splitter)
        self._holds: dict[Decoder, str] = {}
        self.ends = {self.splitter.end_of_turn, network.tokenizer.eos_token_id}

    async def generate(self, video: Video | None, requests: Sequence[Request]) -> list[Reply]:
        starts = range(0, len(requests), _REPLIES_A_PACK)
        return [r for i in starts for r in self._generate(video, requests[i : i + _REPLIES_A_PACK])]

    async def answer(self, video: Video, questions: Sequence[str]) -> list[Answer]:
        starts = range(0, len(questions), _QUESTIONS_A_PACK)
        return [
            a for i in starts for a in self._answer(video, questions[i : i + _QUESTIONS_A_PACK])
        ]

    @torch.inference_mode()
    def _answer(self, video: Video, questions: Sequence[str]) -> list[Answer]:
        decoder = self._prefilled(video)
        prompts = [self.splitter.prompt_tokens(question, video) for question in questions]
        margins = self.network.margins(self._read(prompts, decoder)[1])
        start = len(decoder.prefix)
        return [Answer(m > 0, m, start + len(p)) for m, p in zip(margins, prompts, strict=True)]

    @torch.inference_mode()
    def _generate(self, video: Video | None, requests: Sequence[Request]) -> list[Reply]:
        """Each step appends one token of every unfinished reply to the same packed sequence."""
        splitter, decoder = self.splitter, self._prefilled(video)
        drafts = live = [Draft(request) for request in requests]
        prompts = [
            splitter.prompt_tokens(draft.request.prompt, video)
            + splitter.reply_tokens(draft.opening)
            for draft in drafts
        ]
        packed, logits = self._read(prompts, decoder)
        ends = [path[-1] for path in packed.paths]
        sees, depths = packed.sees[ends], packed.depths[ends]
        while going := [i for i, row in enumerate(logits) if self._extend(live[i], row)]:
            live, depths = [live[i] for i in going], depths[going] + 1
            sees = torch.cat([sees[going], torch.eye(len(live), dtype=torch.bool)], dim=1)
            newest = torch.tensor([draft.tokens[-1] for draft in live])
            logits = decoder.step(newest, depths, sees)
        start = len(decoder.prefix)
        return [
            Reply(self._text(draft), not draft.finished, start + len(prompt), len(draft.tokens))
            for draft, prompt in zip(drafts, prompts, strict=True)
        ]

    def _extend(self, draft: Draft, logits: Tensor) -> bool:
        """Adds a token, and says whether the reply goes on."""
        draft.tokens.append(draft.sample(logits))
        draft.finished = draft.tokens[-1] in self.ends or (
            draft.request.one_sentence and FULL_STOP.search(self._text(draft)) is not None
        )
        return not draft.finished and len(draft.tokens) < draft.request.sampling.max_tokens

    def _text(self, draft: Draft) -> str:
        written = self.network.tokenizer.decode(draft.tokens, skip_special_tokens=True)
        return f"{draft.opening}{written}".strip()

    def _read(self, prompts: list[list[int]], decoder: Decoder) -> tuple[Pack, Tensor]:
        """Runs the prompts behind the prefix, and returns the logits at the end of each."""
        self.network.check_fits(len(decoder.prefix) + max(map(len, prompts)))
        packed = pack(prompts)
        ends = [path[-1] for path in packed.paths]
        return packed, decoder.read(packed.tokens, packed.depths, packed.sees, ends)

    def _prefilled(self, video: Video | None) -> Decoder:
        decoder, wanted = self._decoders[video is not None], video.cache_key if video else ""
        if self._holds.get(decoder) != wanted:
            self._holds.pop(decoder, None)
            decoder.prefill(self.splitter.prefix(video))
            self._holds[decoder] = wanted
        return decoder
