"""Images go only to a model that takes them. Any other gets a line that says so."""

import re
from dataclasses import replace

from tenfold.engine import Exchange, Image, ModelError, Reply, Request, Text
from tenfold.engine.ports import Emit
from tenfold.models.providers import OpenModel

NOT_SHOWN = Text("[The model's server did not take the image.]")
# As against a fault of one image, or too many in one request.
_NEVER = re.compile(r"(not|only) support|unknown variant|not a (multimodal|vision)", re.IGNORECASE)


class ImagesIfTaken:
    """A server does not say what its model takes, so its refusal decides."""

    def __init__(self, model: OpenModel, *, may_take: bool) -> None:
        self.name, self.context_window = model.name, model.context_window
        self.model = model
        self._may_take = may_take

    async def reply(self, request: Request, emit: Emit) -> Reply:
        if self._may_take:
            try:
                return await self.model.reply(request, emit)
            except ModelError as error:
                if not re.search("image|vision|modal", str(error), re.IGNORECASE) or _blind(request) == request:
                    raise
                if _NEVER.search(str(error)):
                    self._may_take = False
                elif error.transient:
                    raise
        return await self.model.reply(_blind(request), emit)

    async def close(self) -> None:
        await self.model.close()


def _blind(request: Request) -> Request:
    def without(exchange: Exchange) -> Exchange:
        if not any(isinstance(block, Image) for result in exchange.results for block in result.content):
            return exchange
        results = (
            replace(result, content=tuple(NOT_SHOWN if isinstance(each, Image) else each for each in result.content))
            for result in exchange.results
        )
        return replace(exchange, results=tuple(results))

    return replace(
        request, messages=tuple(each if isinstance(each, str) else without(each) for each in request.messages)
    )
