"""Send a turn's answer to the thread that asked."""

import asyncio
import logging
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tenfold.config.schema import BotsConfig
from tenfold.engine.state import State
from tenfold.hosts.bots import discord, github, github_api
from tenfold.hosts.bots.mention import Post
from tenfold.text import printable

if TYPE_CHECKING:
    import httpx2

ATTEMPTS = 4
LONGEST_PAUSE = {"discord": 120, "github": 3700}  # seconds. GitHub's limit resets once an hour.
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
            if failure := await _send(client, post, reply_to["bot"]):
                fields = {"bot": reply_to["bot"], "cause": failure}
                logging.getLogger("tenfold").warning("A bot could not reply", extra={"fields": fields})
                return


async def _send(client: "httpx2.AsyncClient", post: Post, bot: str) -> str:
    """Gives why it failed. It is sent again only where it surely made no second message."""
    import httpx2

    is_edit = post.method == "PATCH"  # which is safe to repeat, and fails until Discord has the deferral
    for attempt in range(ATTEMPTS):
        asked = None
        try:
            response = await client.request(post.method, post.url, json=post.body, headers=post.headers)
        except httpx2.HTTPError as error:
            failure = type(error).__name__
            may_repeat = is_edit or isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
        else:
            if response.is_success:
                return ""
            status, asked = response.status_code, _retry_after(response)
            if asked is None and bot == "github" and github_api.is_rate_limit(response):
                asked = github_api.rate_limit_pause(response, attempt)
            failure = f"HTTP {status}"
            may_repeat = asked is not None or status == 429 or (is_edit and status != 403)
        pause = 2.0**attempt if asked is None else asked
        if not may_repeat or pause > LONGEST_PAUSE[bot] or attempt == ATTEMPTS - 1:
            break
        await asyncio.sleep(pause)
    return failure


def _retry_after(response: "httpx2.Response") -> float | None:
    try:
        return max(0.0, float(response.headers["retry-after"]))
    except (KeyError, ValueError):
        return None
