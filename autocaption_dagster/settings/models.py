"""The settings of a model, and which model plays each role."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from autocaption_dagster.settings.section import Count, Name, Price, Section, Weight

Backend = Literal[
    "transformers",
    "cross-encoder",
    "vqa",
    "managed",
    "vllm",
    "server",
    "openai",
    "azure",
    "gemini",
    "custom",
]
RULES = "rules"
VERIFYING = ("verifiers", "audit_verifiers")
WATCHING = ("overall_describers", "describer", "captioner", "trainee", "ranked", *VERIFYING)
VIEW = {"frames", "pixels", "reader"}
JUDGES = ("judge", "leaderboard_judge")
ONLY_FOR = {"cross-encoder": JUDGES, "vqa": VERIFYING}  # These back ends write no text.


class ModelSettings(Section):
    name: Name
    """A Hugging Face model id or a folder; on a server, the name that the server knows."""
    backend: Backend = "transformers"
    """transformers, cross-encoder, vqa, managed, vllm, server, openai, azure, gemini or custom."""
    revision: Name = "main"
    """A branch, tag or commit, pinned at first use. On a server, your own label for its weights."""
    frames: int = Field(default=4, ge=1, le=64)
    """How many frames of each video the model sees."""
    pixels: int = Field(default=1024 * 576, ge=1024, le=4096 * 2160)
    """A frame with more pixels is scaled down to this many."""
    reader: Literal["pyav", "decord"] = "pyav"
    """`decord` gives the papers' frame indices, and needs that package."""
    frames_as: Literal["auto", "video", "images"] = "auto"
    """How frames reach a server. `auto` is video for vLLM, but for SmolVLM, and else images."""
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    """`auto` is float32 on a CPU and bfloat16 elsewhere."""
    cutoff: float = 0.0
    """As a verifier, the model accepts a question when its log-odds of yes are above this."""

    url: Annotated[str, Field(pattern=r"^https?://[^\s@?#/]+(/[^\s?#]*)?$")] | None = None
    """The server's base URL, such as http://127.0.0.1:8000/v1, with no password or query."""
    key_variable: Annotated[str, Field(pattern=r"^[A-Z][A-Z0-9_]*$")] | None = None
    """The name of the environment variable that holds the key, and never the key itself."""
    reasoning_effort: Name | None = None
    """Passed to a model on a server that thinks. A lower one costs fewer tokens."""
    thinking_tokens: int = Field(default=4096, ge=0, le=65536)
    """Added to each request's token limit, once a model on a server is seen to think."""
    concurrency: Count = 64
    """The most requests in flight."""
    requests_per_minute: Count | None = None
    """Requests are spaced out to stay under this."""
    tokens_per_minute: Count | None = None
    """Requests are spaced out to stay under this."""
    timeout_s: float = Field(default=300, gt=0)
    """A request that takes longer is sent again."""
    input_price: Price | None = None
    """For a million input tokens, in the currency of `budget`."""
    output_price: Price | None = None
    """For a million output tokens."""
    frame_tokens: Count | None = None
    """The most tokens that one frame is billed as. Unset, it is taken from `pixels`."""

    gpus: list[Annotated[int, Field(ge=0)]] = Field(default=[0], min_length=1)
    """The cards of a managed vLLM. Each `tensor_parallel` of them hold one copy of the model."""
    tensor_parallel: Count = 1
    """How many cards one copy is split over."""
    memory_share: Weight = 0.9
    """The share of each of those cards that the server takes."""
    context_tokens: Count = 16384
    """The longest request and reply that it allows."""
    vllm_arguments: list[str] = Field(default=[])
    """Added to the `vllm serve` command."""

    @model_validator(mode="after")
    def _fits_its_backend(self) -> Self:
        if (self.backend in ("vllm", "server", "azure")) > (self.url is not None):
            raise ValueError(f"the {self.backend} backend needs a url")
        if self.url and self.has_weights:
            raise ValueError(f"the {self.backend} backend takes no url; use vllm or server")
        if self.backend == "azure" and self.frames > 50:
            raise ValueError("Azure takes at most 50 frames")
        if len(set(self.gpus)) != len(self.gpus) or len(self.gpus) % self.tensor_parallel:
            raise ValueError("gpus must be distinct, and a multiple of tensor_parallel in number")
        return self

    @property
    def in_process(self) -> bool:
        return self.backend in ("transformers", "cross-encoder", "vqa")

    @property
    def has_weights(self) -> bool:
        """Whether we load them, and so know which they are."""
        return self.in_process or self.backend == "managed"

    @property
    def is_vllm(self) -> bool:
        return self.backend in ("managed", "vllm")

    @property
    def hosted(self) -> bool:
        return self.backend in ("openai", "azure", "gemini")

    @property
    def paid(self) -> bool:
        priced = bool(self.input_price or self.output_price)
        return self.hosted or priced or (self.backend == "server" and self.key_variable is not None)

    @property
    def as_video(self) -> bool:
        served_so = self.is_vllm and "smolvlm" not in self.name.lower()
        automatic = self.backend == "transformers" or served_so
        return automatic if self.frames_as == "auto" else self.frames_as == "video"

    def cost(self, input_tokens: float, output_tokens: float) -> float:
        prices = self.input_price or 0, self.output_price or 0
        return (input_tokens * prices[0] + output_tokens * prices[1]) / 1e6


class RoleSettings(Section):
    """Each value is a key of `models`, a Hugging Face model id or a folder."""

    overall_describers: list[Name] = Field(min_length=1)
    """Each writes one description of the whole video, directly under the root."""
    describer: Name
    """Writes every other node of the search."""
    planner: Name = RULES
    """Says which attributes of a detail to ask about: `rules`, or a language model."""
    extractor: Name = RULES
    """Cuts a text into key points: `rules`, or a language model."""
    questioner: Name = RULES
    """Turns a key point into yes/no questions: `rules`, or a language model."""
    verifiers: list[Name] = Field(min_length=1)
    """A key point passes when every one of these accepts it."""
    categoriser: Name = RULES
    """Filters and categorises key points: `rules`, or a language model."""
    embedder: Name
    """A sentence-transformers model, which measures how alike two texts are."""
    captioner: Name
    """Writes the captions of reflection, and is the model that DPO trains."""
    scorer: Literal["grounded", "self"] = "grounded"
    """`grounded` scores a caption against the benchmark; with `self` the captioner grades it."""
    judge: Name
    """Says whether a text entails a statement: an NLI cross-encoder, or a language model."""
    refiner: Name = RULES
    """Rewrites the prompt when the score did not fall: `rules`, or a language model."""
    reflector: Name = RULES
    """Rewrites the prompt when it fell: `rules`, or a language model."""
    leaderboard_judge: Name | None = None
    """Scores the leaderboard and `evaluate`. Unset, it is the judge."""
    ranked: list[Name] = Field(default=[])
    """Models for the leaderboard, beside the captioner and its adapters."""
    audit_verifiers: list[Name] = Field(default=[])
    """Verifiers with no part in the benchmark, with which the audit ranks the models again."""
