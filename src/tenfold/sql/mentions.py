"""Find the tables that a query names, from its tokens alone.

This is for hints, definitions and evidence, which must work on any dialect and on SQL that does not parse. No guard
rests on it: each back end checks the SQL that it is finally given.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import NamedTuple

from tenfold.sql.dialect import Dialect

_ENDS_FROM = frozenset(
    "select values with where group having window qualify order limit offset fetch for union intersect except".split()
)
_FOLLOWS_TABLE = _ENDS_FROM | {*"join inner left right full cross natural on using tablesample".split()}


class Token(NamedTuple):
    """`word` is a bare word in lower case, and `name` is that or a quoted name. Both are empty for anything else."""

    text: str
    start: int
    end: int
    word: str
    name: str


@dataclass(frozen=True, slots=True)
class Mention:
    """A name that stands where a table does, such as `crm.users`. Its parts are in lower case."""

    parts: tuple[str, ...]
    tokens: tuple[Token, ...]
    needs_alias: bool  # if it is replaced by another name, so that its columns can still be named by it


@dataclass(frozen=True, slots=True)
class Outline:
    tokens: Sequence[Token]
    mentions: Sequence[Mention]
    cte_names: frozenset[str]  # at any depth

    @property
    def table_mentions(self) -> list[Mention]:
        """List the mentions that are not of a CTE."""
        return [each for each in self.mentions if each.parts[1:] or each.parts[0] not in self.cte_names]


def outline(sql: str, dialect: Dialect) -> Outline:
    return _outline(sql, type(dialect))


@lru_cache(maxsize=4096)
def _outline(sql: str, dialect: type[Dialect]) -> Outline:
    tokens = [*map(_token, (found for found in _pattern(dialect).finditer(sql) if not found["comment"]))]
    return Outline(tokens, [*_mentions(tokens)], frozenset(_cte_names(tokens)))


@cache
def _pattern(dialect: type[Dialect]) -> re.Pattern[str]:
    return re.compile(
        rf"(?P<comment>{dialect.comment_syntax})|{dialect.text_syntax}|(?P<quoted>{dialect.quoted_name_syntax})"
        r"|(?P<word>\w[\w$]*)|\S",
        re.DOTALL,
    )


def _token(found: re.Match[str]) -> Token:
    text, word = found[0], (found["word"] or "").casefold()
    name = text[1:-1].replace(text[-1] * 2, text[-1]).casefold() if found["quoted"] else word
    return Token(text, found.start(), found.end(), word, name)


@dataclass(slots=True)
class _Level:
    """What is known inside one pair of brackets."""

    in_from: bool = False
    has_select: bool = False  # Without one, FROM belongs to a function such as EXTRACT.
    opened_by: str = ""  # the word before the bracket


def _mentions(tokens: Sequence[Token]) -> Iterator[Mention]:
    levels, expects_table = [_Level()], False
    for at, token in enumerate(tokens):
        level, expected, expects_table = levels[-1], expects_table, False
        following = tokens[at + 1].name if at + 1 < len(tokens) else ""
        if token.text in ("(", "["):
            levels.append(_Level(in_from=expected, opened_by=tokens[at - 1].word))
            expects_table = expected
        elif token.text in (")", "]"):
            levels = levels[:-1] or [_Level()]
        elif (at and tokens[at - 1].text == ".") or (token.word == "with" and following in ("ordinality", "time")):
            continue
        elif following and (token.word == "table" or (token.word == "in" and level.opened_by != "position")):
            # `TABLE name` and `IN name` are short for a SELECT of the whole table, which takes no alias.
            if mention := _mention(tokens, at + 1):
                yield replace(mention, needs_alias=False)
        elif token.word in _ENDS_FROM:
            level.in_from, level.has_select = False, level.has_select or token.word == "select"
        elif token.word == "from" and level.has_select and tokens[at - 1].word != "distinct":
            level.in_from = expects_table = True
        elif token.word == "join" or token.text == ",":
            expects_table = level.in_from
        elif expected and token.word in ("lateral", "only"):
            expects_table = True
        elif expected and token.name and (mention := _mention(tokens, at)):
            yield mention


def _mention(tokens: Sequence[Token], first: int) -> Mention | None:
    last = first
    while last + 2 < len(tokens) and tokens[last + 1].text == "." and tokens[last + 2].name:
        last += 2
    following = tokens[last + 1] if last + 1 < len(tokens) else None
    if following and following.text == "(":  # It is a function.
        return None
    names = tuple(tokens[first : last + 1 : 2])
    has_alias = bool(following and following.name and following.word not in _FOLLOWS_TABLE)
    return Mention(tuple(token.name for token in names), names, needs_alias=not has_alias)


def _cte_names(tokens: Sequence[Token]) -> Iterator[str]:
    """Find each name in `WITH name AS (` or `, name (columns) AS MATERIALIZED (`."""
    for at, token in enumerate(tokens[1:], 1):
        if token.name and tokens[at - 1].text.casefold() in ("with", "recursive", ","):
            after = at + 1
            if after < len(tokens) and tokens[after].text == "(":
                after += 1
                while after < len(tokens) and (tokens[after].name or tokens[after].text == ","):
                    after += 1
                after += 1
            following = [each.text.casefold() for each in tokens[after : after + 2]]
            if following in (["as", "("], ["as", "not"], ["as", "materialized"]):
                yield token.name
