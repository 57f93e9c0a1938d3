"""Room for a model that thinks before it answers, since its thoughts count against its limit."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from autocaption_dagster.models.interface import Reply, Request, RoleFailed
from autocaption_dagster.models.remote.chat import continues
from autocaption_dagster.models.replies import loops
from autocaption_dagster.settings.models import ModelSettings

Send = Callable[[Request, bool], Awaitable[Reply]]  # The flag says that the model may think.


class RoomToThink:
    """Learns from its replies whether one model thinks."""

    def __init__(self, model: ModelSettings) -> None:
        self._model, self._thinks = model, False
        # A host says so when its model has thought. On another server, thoughts that have no
        # opening tag look like any cut reply, until one is allowed to end.
        self._known = model.hosted

    async def ask(self, request: Request, send: Send) -> Reply:
        if not self._model.thinking_tokens:
            return await send(request, False)
        if self._thinks:
            return _cut_thoughts(await send(self._longer(request), True))
        reply = await send(request, False)
        # A yes or a no is allowed so few tokens that it is always cut.
        answered = request.accepts(reply) if request.yes_or_no else reply.text and not reply.cut
        if reply.thought:
            self._thinks = True
            if answered:
                return reply
            return _spending_both(_cut_thoughts(await send(self._longer(request), True)), reply)
        if self._known or continues(request, self._model, thinks=False):
            return reply
        if reply.cut and not answered:
            return await self._let_it_end(request, reply, send)
        # Held to a word or to a schema, even a model that thinks may answer at once.
        self._known |= bool(answered) and not (request.yes_or_no or request.schema)
        return reply

    async def _let_it_end(self, request: Request, cut: Reply, send: Send) -> Reply:
        try:
            whole = await send(self._longer(request), True)
        except RoleFailed:  # Its context has no room for thoughts.
            self._known = True
            return cut
        if whole.thought or (whole.cut and not loops(whole.text)):  # No answer is that long.
            self._thinks |= whole.thought
            return _spending_both(_cut_thoughts(whole), cut)
        self._known = True
        return _spending_both(cut, whole)

    def _longer(self, request: Request) -> Request:
        limit = {"max_tokens": request.sampling.max_tokens + self._model.thinking_tokens}
        return replace(request, sampling=request.sampling.model_copy(update=limit))


def _cut_thoughts(reply: Reply) -> Reply:
    """Of a model that thinks, a cut reply that never closed its thoughts has no answer."""
    return replace(reply, text="", thought=True) if reply.cut and not reply.thought else reply


def _spending_both(kept: Reply, other: Reply) -> Reply:
    return replace(
        kept,
        input_tokens=kept.input_tokens + other.input_tokens,
        output_tokens=kept.output_tokens + other.output_tokens,
    )
