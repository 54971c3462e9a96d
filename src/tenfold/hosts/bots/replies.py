"""Send a turn's answer to the thread that asked."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from tenfold.config import BotsConfig
from tenfold.engine.state import State
from tenfold.hosts.bots import discord, github
from tenfold.hosts.bots.mention import Post
from tenfold.text import printable

if TYPE_CHECKING:
    import httpx2

ATTEMPTS = 4
LONGEST_PAUSE = 120
_SAID = {"waiting": "That needs a person's approval first. Ask again once it is decided."}


async def reply(bots: BotsConfig, reply_to: Mapping[str, Any], state: State) -> None:
    """Why a turn failed is not for outsiders."""
    import httpx2

    text = printable(state.answer.text).strip() if state.answer else ""
    text = text or _SAID.get(state.stopped.status if state.stopped else "", "Sorry, I could not answer that.")
    posts = github.posts(bots.github, reply_to, text) if reply_to["bot"] == "github" and bots.github else []
    posts += discord.posts(bots.discord, reply_to, text) if reply_to["bot"] == "discord" and bots.discord else []
    async with httpx2.AsyncClient(timeout=30, headers={"user-agent": "DiscordBot (Tenfold, 1)"}) as client:
        for post in posts:
            if failure := await _send(client, post):
                fields = {"bot": reply_to["bot"], "cause": failure}
                logging.getLogger("tenfold").warning("A bot could not reply", extra={"fields": fields})
                return


async def _send(client: "httpx2.AsyncClient", post: Post) -> str:
    """Gives why it failed. It is sent again only where it surely made no second message."""
    import httpx2

    for attempt in range(ATTEMPTS):
        pause = 2.0**attempt
        try:
            response = await client.request(post.method, post.url, json=post.body, headers=post.headers)
        except httpx2.HTTPError as error:
            failure, may_repeat = type(error).__name__, isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
        else:
            if response.is_success:
                return ""
            failure, may_repeat = f"HTTP {response.status_code}", response.status_code == 429
            with suppress(KeyError, ValueError):
                pause, may_repeat = float(response.headers["retry-after"]), True
        if not (may_repeat or post.method == "PATCH") or pause > LONGEST_PAUSE:  # Discord may not have the deferral yet
            break
        await asyncio.sleep(pause)
    return failure
