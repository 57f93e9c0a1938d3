"""Our requests as chat completions, with what each back end takes."""

import json
import re
from dataclasses import replace
from typing import Any

from autocaption_dagster.models.interface import Reply, Request, as_instructions, as_text
from autocaption_dagster.models.remote.pictures import Pictures
from autocaption_dagster.models.replies import is_refusal
from autocaption_dagster.settings.models import ModelSettings

_TOP_LOGPROBS = 20  # The most that vLLM and OpenAI give.
_TEMPLATE_TOKENS = 100
_FRAGMENT_WORDS = 3
# Replies are checked against the whole schema here, whatever a server is sent of it.
_LENGTHS = {"minLength", "maxLength"}  # Under these, xgrammar lets no string hold a quote.
_BOUNDS = {"minItems", "maxItems", "minimum", "maximum"}  # Azure does not take these.


def continues(request: Request, model: ModelSettings, thinks: bool) -> bool:
    """Whether the server is handed the reply's opening, and writes only the rest."""
    return bool(request.opening) and model.is_vllm and not thinks


def body(
    request: Request,
    video: Pictures | None,
    model: ModelSettings,
    by_name: bool = False,
    thinks: bool = False,
) -> dict[str, Any]:
    """The video comes first, so that a server's prefix cache holds it.

    A vLLM that has had the frames need only be told which they were, `by_name`.
    """
    sampling, continued = request.sampling, continues(request, model, thinks)
    text = as_text(request.prompt) if continued else as_instructions(request)
    content = [*_parts(video, model, by_name), {"type": "text", "text": text}] if video else text
    limit = "max_completion_tokens" if model.backend in ("openai", "azure") else "max_tokens"
    fields: dict[str, Any] = {
        "model": model.name,
        "messages": [{"role": "user", "content": content}],
        limit: sampling.max_tokens,
        "temperature": sampling.temperature,
        "top_p": sampling.top_p,
        "seed": request.seed,
    }
    if continued:
        fields["messages"].append({"role": "assistant", "content": as_text(request.opening)})
        fields |= {"continue_final_message": True, "add_generation_prompt": False}
    if continued and request.one_sentence:
        fields |= {"stop": [". ", ".\n"], "include_stop_str_in_output": True}
    if not model.hosted:
        fields |= {"top_k": sampling.top_k, "repetition_penalty": sampling.repetition_penalty}
    if video and model.is_vllm:
        fields |= _frame_options(video, model)
    if model.reasoning_effort:
        fields["reasoning_effort"] = model.reasoning_effort
    elif model.is_vllm:  # As in process, a model that can answer at once does so.
        fields["chat_template_kwargs"] = {"enable_thinking": False}
    if request.yes_or_no:
        fields |= {"logprobs": True, "top_logprobs": _TOP_LOGPROBS}
    if request.schema:
        left_out = _LENGTHS | _BOUNDS if model.backend == "azure" else _LENGTHS
        schema = {"name": "reply", "schema": _without(left_out, request.schema), "strict": True}
        fields["response_format"] = {"type": "json_schema", "json_schema": schema}
    return fields


def opened(reply: Reply, request: Request, continued: bool) -> Reply:
    """With its opening, as a reply in process has."""
    text, opening = reply.text.strip(), request.opening
    if not (text and opening) or is_refusal(text) or text.startswith(f"{opening} "):
        return replace(reply, text=text)
    if continued and not reply.thought:
        text = opening + reply.text.rstrip()
    elif _is_fragment(text):  # The model answered "Green." where it should begin "The hat is".
        text = f"{opening} {text[0].lower()}{text[1:]}"
    return replace(reply, text=text)


def most_input_tokens(request: Request, video: Pictures | None, model: ModelSettings) -> int:
    """A token is at least a byte. Hosts bill a frame by tiles or patches, with a floor."""
    text = as_instructions(request) + json.dumps(request.schema)
    each = model.frame_tokens or 1120 + model.pixels // 750
    return len(text.encode()) + _TEMPLATE_TOKENS + (model.frames * each if video else 0)


def _is_fragment(text: str) -> bool:
    short = len(text.split()) <= _FRAGMENT_WORDS and not re.search(r"\b(is|are)\b", text)
    return short or text[0].islower()


def _without(keywords: set[str], schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    return {key: _without(keywords, part) for key, part in schema.items() if key not in keywords}


def _frame_options(video: Pictures, model: ModelSettings) -> dict[str, Any]:
    if model.as_video:
        # Or vLLM silently keeps the first 32 frames, and takes them to be a second apart.
        return {"media_io_kwargs": {"video": {"num_frames": -1, **video.timing}}}
    # Or SmolVLM cuts each frame into tiles, for ten times the tokens.
    return {"mm_processor_kwargs": {"do_image_splitting": False}}


def _parts(pictures: Pictures, model: ModelSettings, by_name: bool) -> list[dict[str, Any]]:
    kind = "video" if model.as_video else "image"
    groups = [pictures.jpegs] if model.as_video else [[jpeg] for jpeg in pictures.jpegs]
    parts = []
    for number, group in enumerate(groups):
        data = None if by_name else {"url": f"data:{kind}/jpeg;base64,{','.join(group)}"}
        name = {"uuid": f"{pictures.name}-{kind}-{number}"} if model.is_vllm else {}
        parts.append({"type": f"{kind}_url", f"{kind}_url": data} | name)
    return parts
