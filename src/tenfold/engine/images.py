"""Take the images out of a conversation, for a server that did not accept them."""

from collections.abc import Sequence
from dataclasses import replace

from .entries import Image, Result, Text
from .ports import Exchange

NOT_SHOWN = Text("[The model's server did not take the image.]")


def has_images(message: str | Exchange) -> bool:
    results = message.results if isinstance(message, Exchange) else ()
    return any(isinstance(block, Image) for result in results for block in result.content)


def without_images(messages: Sequence[str | Exchange]) -> tuple[str | Exchange, ...]:
    """Put a line of text in the place of each image.

    If the model has replied since it saw one of them, the prefix of that reply has changed. Every reply is then
    marked, since signed thinking is a chain, which may lose its start but not its middle.
    """
    exchanges = [message for message in messages if isinstance(message, Exchange)]
    prefix_changed = any(map(has_images, exchanges[:-1]))
    return tuple(
        Exchange(message.reply, tuple(map(_as_text, message.results)), message.prefix_changed or prefix_changed)
        if isinstance(message, Exchange)
        else message
        for message in messages
    )


def _as_text(result: Result) -> Result:
    return replace(result, content=tuple(NOT_SHOWN if isinstance(block, Image) else block for block in result.content))
