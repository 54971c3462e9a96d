"""Render a model's Markdown as HTML in which its text stays text, its paths are links, and no image is from outside."""

import re
from collections.abc import Sequence
from html import escape
from typing import Any
from urllib.parse import quote, unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token

LONGEST = 200_000
_STOPS = r"\s<>\"`*|()\[\]，。；：！？、（）“”"
_CITED = re.compile(rf"https?://[^{_STOPS}]+(?<![.,;:!?'])|(?<![A-Za-z0-9_/:.~<-])/[^\W\d][^{_STOPS}]*(?<![.,;:!?'])")
_OUTSIDE = ' target="_blank" rel="noopener noreferrer"'


def render(text: str, files_url: str = "/api/files") -> str:
    html: str = _PARSER.render(text[:LONGEST], {"files": files_url, "links": 0})
    return html + (f"<pre>{escape(text[LONGEST:])}</pre>" if len(text) > LONGEST else "")


def paths_in(text: str) -> set[str]:
    links = (unquote(each) for each in re.findall(r"\]\(<?(?:sandbox:)?(/[^)>]+)", text))
    return {*_CITED.findall(text), *re.findall("`(/[^`]+)`", text), *links}


def _opening(target: str) -> str:
    if re.match(r"(?i)https?://|mailto:", target):
        return f'<a href="{escape(target)}" title="{escape(target)}"{_OUTSIDE}>'
    if re.match("/(?!/)", path := target.removeprefix("sandbox:")):
        return f'<a class="cite" href="#/tree{quote(path, errors="replace")}">'
    return "<a>"


def _text(_: object, tokens: Sequence[Token], at: int, __: object, env: dict[str, Any]) -> str:
    text, parts, end = tokens[at].content, [], 0
    for found in () if env["links"] else _CITED.finditer(text):
        parts += [escape(text[end : found.start()]), f"{_opening(found[0])}{escape(found[0])}</a>"]
        end = found.end()
    return "".join([*parts, escape(text[end:])])


def _code(_: object, tokens: Sequence[Token], at: int, __: object, env: dict[str, Any]) -> str:
    code = f"<code>{escape(text := tokens[at].content)}</code>"
    return f"{_opening(text)}{code}</a>" if re.match(r"/[^\W\d]", text) and not env["links"] else code


def _link(_: object, tokens: Sequence[Token], at: int, __: object, env: dict[str, Any]) -> str:
    env["links"] += tokens[at].nesting
    target = str(tokens[at].attrs.get("href", ""))
    return _opening(target if "://" in target else unquote(target)) if tokens[at].nesting > 0 else "</a>"


def _image(_: object, tokens: Sequence[Token], at: int, __: object, env: dict[str, Any]) -> str:
    source, name = unquote(str(tokens[at].attrs["src"])).removeprefix("sandbox:"), escape(tokens[at].content)
    if not source.startswith("/workspace/"):
        return f"[{name or 'image'}]"
    return f'<img src="{env["files"]}?path={quote(source, errors="replace")}" alt="{name}">'


def _cell(_: object, tokens: Sequence[Token], at: int, *__: object) -> str:
    """Open a table's cell without its style, which the page's content security policy forbids."""
    return f"<{tokens[at].tag}>"


_PARSER = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])
_RULES: dict[str, Any] = dict(text=_text, code_inline=_code, link_open=_link, link_close=_link, image=_image)
for _name, _rule in (_RULES | dict(th_open=_cell, td_open=_cell)).items():
    _PARSER.add_render_rule(_name, _rule)
