"""Split SQL of any dialect into tokens, without its comments.

Three light readers build on this: `mentions.py` finds the tables that a query names, `syntax.py` finds its clauses, and
the evidence for an answer finds the numbers that it only echoes. No guard rests on any of them: each back end checks
the SQL that it is finally given, with a parser of its own.

    SELECT o."Total" FROM Orders o WHERE note <> 'it''s'
    "select", Name(o."Total"), "from", "orders", "o", "where", "note", "<>", Text('it''s')
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

_NUMBER = r"(?:\d[\d_]*+(?:\.\d*+)?|\.\d++)(?:[eE][-+]?\d++)?(?!\w)"
_WORD = rf"(?:[^\W\d]|(?!{_NUMBER})\d)[\w$]*+"
_OPERATOR = r"[<>=!~|:]++"


class Name(NamedTuple):
    """A name such as `crm."Users"` or `o.*`. Its `parts` are in lower case and without quotes."""

    parts: tuple[str, ...]
    written: tuple[str, ...]

    @property
    def exact(self) -> str:
        """The last part as the database compares it: only quotes keep its case."""
        return _unquoted(self.written[-1])


class Text(NamedTuple):
    """A string literal, with its quotes."""

    written: str

    @property
    def value(self) -> str | None:
        """What it stands for, unless it is in one of a dialect's own forms, such as E'\\n'."""
        return self.written[1:-1].replace("''", "'") if self.written[0] == "'" else None


Token = str | Name | Text  # A `str` is a bare word in lower case, a number, an operator or a punctuation mark.


class Span(NamedTuple):
    """A token with its place in the SQL."""

    token: Token
    text: str
    start: int
    end: int


class Tokenizer:
    def __init__(self, comment: str, text: str, quoted_name: str) -> None:
        """Take a dialect's regular expressions for these three things."""
        gap = rf"\s*+(?:(?:{comment})\s*+)*+"
        part = rf"{_WORD}|{quoted_name}"
        name = rf"(?:{part})(?:{gap}\.{gap}(?:{part}|\*))*+"
        # \Z takes a comment at the very end. The empty group makes `findall` give tuples in every dialect.
        self._token = re.compile(rf"{gap}([(),]|{text}|{name}|{_NUMBER}|{_OPERATOR}|\S|\Z)()", re.DOTALL)
        self._text = re.compile(text, re.DOTALL)
        self._part = re.compile(rf"{comment}|(?P<part>{part}|\*)", re.DOTALL)
        self._classified = lru_cache(maxsize=4096)(self._classify)  # Queries share most of their words and names.

    def tokens(self, sql: str) -> Iterator[Token]:
        return map(self._classified, filter(None, map(itemgetter(0), self._token.findall(sql))))

    def spans(self, sql: str) -> list[Span]:
        return [
            Span(self._classified(each[1]), each[1], *each.span(1)) for each in self._token.finditer(sql) if each[1]
        ]

    def _classify(self, text: str) -> Token:
        if self._text.fullmatch(text):
            return Text(text)
        if text == "*" or _is_word(text) or not self._part.match(text):
            return text.casefold()
        written = tuple(each["part"] for each in self._part.finditer(text) if each["part"])
        return Name(tuple(_unquoted(part).casefold() for part in written), written)


def as_name(token: object) -> Name | None:
    """Give the name that a token is, or that a bare word could be."""
    if isinstance(token, Name):
        return token
    return Name((token,), (token,)) if isinstance(token, str) and _is_word(token) else None


def _is_word(text: str) -> bool:
    return text.isidentifier() or bool(re.fullmatch(_WORD, text))


def _unquoted(part: str) -> str:
    return part.casefold() if part == "*" or _is_word(part) else part[1:-1].replace(part[-1] * 2, part[-1])
