"""What a bot has been asked."""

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
    """`id` is the same on a redelivery. `opening` is what the thread began with, for its first question.

    With an `unverified` author, it may be answered only once GitHub has said that they are no outsider.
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
