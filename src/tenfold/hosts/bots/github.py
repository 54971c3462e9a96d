"""Take a mention in an issue or a pull request from GitHub's webhooks, and word the reply."""

import hashlib
import hmac
import html
import re
from collections.abc import Mapping
from typing import Any

from tenfold.config.schema import GitHubConfig
from tenfold.hosts.bots.github_api import headers_for
from tenfold.hosts.bots.mention import Author, Mention, Post

LONGEST = 65_536
MARK = "<!-- tenfold -->"  # on its own comments, which it must not answer
_INSIDERS = ("OWNER", "MEMBER", "COLLABORATOR")
_TEXT_FIELD_BY_EVENT = {
    ("issues", "opened"): "issue",
    ("pull_request", "opened"): "pull_request",
    ("issue_comment", "created"): "comment",
    ("pull_request_review_comment", "created"): "comment",
    ("pull_request_review", "submitted"): "review",
}


def is_signed(config: GitHubConfig, headers: Mapping[str, str], body: bytes) -> bool:
    expected = f"sha256={hmac.new(config.secret.encode(), body, 'sha256').hexdigest()}"
    return hmac.compare_digest(expected.encode(), headers.get("x-hub-signature-256", "").encode())


def mention_in(config: GitHubConfig, event: str, payload: Any) -> Mention | None:
    if not (part := _TEXT_FIELD_BY_EVENT.get((event, payload.get("action")))):
        return None
    written, thread = payload[part], payload.get("issue") or payload["pull_request"]
    text, name = written.get("body") or "", re.compile(rf"(?i)(?<![\w`/])@{config.mention.lstrip('@')}(?![\w/-])")
    is_ours = text.startswith(MARK) or written["user"]["type"] == "Bot"
    spoken = re.sub(r"(?ms)^```.*?(^```|\Z)|^>[^\n]*", "", text)
    if is_ours or not name.search(spoken):
        return None
    repository, number = payload["repository"]["full_name"], int(thread["number"])
    path = f"/repos/{repository}/issues/{number}/comments"
    if event == "pull_request_review_comment":
        first_comment = int(written.get("in_reply_to_id") or written["id"])
        path = f"/repos/{repository}/pulls/{number}/comments/{first_comment}/replies"
        text += f"\n\n[On these lines of {written['path']}:]\n{written['diff_hunk'][-2000:]}"
    opening = f"[In {repository}#{number}: {thread['title']}]\n{'' if written is thread else thread.get('body') or ''}"
    # The id comes from the signed body, since the header with the delivery's own id is not signed.
    id = f"{part}-{hashlib.sha256(str([written['id'], written['html_url']]).encode()).hexdigest()}"
    question = f"{written['user']['login']} wrote: {name.sub('', text).strip()}"
    is_trusted = config.anyone or written["author_association"] in _INSIDERS
    unverified = None if is_trusted else _author(written, payload)
    thread_id = f"{int(payload['repository']['id'])}-{number}"
    return Mention(id, thread_id, question, {"path": path}, opening[:10_000], unverified)


def _author(written: Any, payload: Any) -> Author:
    repository = payload["repository"]["full_name"]
    is_organization = "organization" in payload or payload["repository"].get("owner", {}).get("type") == "Organization"
    return Author(str(written["user"]["login"]), repository, repository.partition("/")[0] if is_organization else "")


def posts(config: GitHubConfig, reply_to: Mapping[str, Any], text: str) -> list[Post]:
    """Build the request for a comment that notifies no one and loads no image, whatever the model wrote.

    Code is left as it is, where that is safe.
    """
    text = re.sub(r"(?i)(?<=!)(?=\[)|(?<=<)(?=img|image|picture|source|video|svg)", "\u200b", text)
    text = re.sub(r"(?ms)(^```.*?^```$|`[^`\n]+`)|(?<!\w)@(?=\w)", lambda found: found[1] or "@\u200b", text)
    if _mentions_anyone(text):
        text = re.sub(r"(?i)@|&(#0*64|#x0*40|commat);", "@\u200b", text)
    if len(body := f"{MARK}\n{text}") > LONGEST:
        body = f"{body[: LONGEST - 100]}\n\n[The rest did not fit in a comment.]"
    return [Post("POST", config.api_url.rstrip("/") + reply_to["path"], {"body": body}, headers_for(config))]


def _mentions_anyone(text: str) -> bool:
    """Look for a mention in the parsed text, since an entity can spell an @, and what looks like code may not be."""
    from markdown_it import MarkdownIt

    tokens = (each for block in MarkdownIt().enable("table").parse(text) for each in block.children or [block])
    prose = (each.content for each in tokens if each.type not in ("fence", "code_block", "code_inline"))
    return any(re.search(r"(?<![A-Za-z0-9])@\w", html.unescape(each)) for each in prose)
