"""The question that a bot was asked, and the request that posts its answer."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Author:
    """Who wrote on GitHub, and where. `organization` is empty if a person owns the repository."""

    login: str
    repository: str
    organization: str


@dataclass(frozen=True, slots=True)
class Mention:
    """A question for a bot.

    `id` is the same when the platform delivers it again. `opening` is the text that the thread began with, which goes
    with the thread's first question. If there is an `unverified` author, the question may be answered only once GitHub
    has said that they are no outsider.
    """

    id: str
    thread: str
    text: str
    reply_to: Mapping[str, Any]
    opening: str = ""
    unverified: Author | None = None


@dataclass(frozen=True, slots=True)
class Post:
    method: str
    url: str
    body: Mapping[str, Any]
    headers: Mapping[str, str]
