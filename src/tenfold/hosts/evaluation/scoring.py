"""Whether an answer gives a value, however it writes a number or a date. No model judges."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from decimal import Decimal

TOLERANCE = Decimal("0.005")  # of a fraction that was rounded

_MONTHS = "january february march april may june july august september october november december".split()
_SHORT_MONTHS = [name[:3] for name in _MONTHS]
_MONTH = rf"\b(?P<name>{'|'.join((*_MONTHS, 'sept', *_SHORT_MONTHS))})\b\.?"
_YEAR = r"(?P<year>(?:19|20)\d\d)(?![.,]?\d)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_DATES = (
    rf"{_MONTH} {_DAY},? {_YEAR}",
    rf"\b{_DAY} (?:of )?{_MONTH},? {_YEAR}",
    rf"{_MONTH},? (?:of )?{_YEAR}",
    r"(?P<year>\d{4}) ?年 ?(?P<month>\d\d?) ?月(?: ?(?P<day>\d\d?) ?[日号])?",
)
_WORDS = "zero one two three four five six seven eight nine ten eleven twelve".split()
_CHINESE = "零一两三四五六七八九十"
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]{1,99})?(e[-+]?[0-9]{1,3})?")
_NUMBER = re.compile(r"(?<![\w.])(-[$€£¥]?)?(\d{1,3}(?:,\d{3})+(?!\d)|\d+)(\.\d+)?( ?%)?", re.ASCII)
# These hold no figure: a citation, the month and day of a date, and a currency's code.
_NO_FIGURES = re.compile(r"(?<![\w/])/[a-z_][^\s)\]、。]*|(?<=\d{4})-\d\d(-\d\d)?\b|\b(rmb|cny|usd|eur|gbp)", re.ASCII)
_ITEM = re.compile(r"(?m)^ ?\d+[.)] ")
_NO_COUNT = re.compile(r"\b(no|the|which|this|that) one\b|\bone of\b")
_SYNONYMS = {"true": "true|^yes", "false": "false|^no"}


def missing(expected: Sequence[str], answer: str) -> list[str]:
    text = _plain(answer)
    figures = [*_figures(text)]

    def is_given(value: str) -> bool:
        if _PLAIN_NUMBER.fullmatch(value):
            return any(_is_rounding(figure, Decimal(value)) for figure in figures)
        value = re.sub(r"(?<=\d{4}-\d\d-\d\d)[ t]00:00:00(\+00)?$", "", value)
        pattern = _SYNONYMS.get(value) or r"\s?".join(map(re.escape, value.split()))
        before, after = (bool(re.match("[a-z0-9]", end)) for end in (value[:1], value[-1:]))
        return bool(re.search(f"{'(?<![a-z0-9])' * before}(?:{pattern}){'(?![a-z0-9])' * after}", text))

    return [value for value in expected if not is_given(_plain(value))]


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", text.replace("，", "、")).casefold().replace("’", "'").replace("−", "-")
    text = re.sub(r"[^\S\n]+", " ", re.sub(r"[*`]", "", text)).strip()
    for pattern in _DATES:
        text = re.sub(pattern, _iso_date, text)
    return re.sub(r" ?\n\s*", "\n", text)


def _iso_date(match: re.Match[str]) -> str:
    parts = match.groupdict()
    month = _SHORT_MONTHS.index(parts["name"][:3]) + 1 if "name" in parts else int(parts["month"])
    return f"{parts['year']}-{month:02}" + (f"-{int(parts['day']):02}" if parts.get("day") else "")


def _figures(text: str) -> Iterator[Decimal]:
    text = _ITEM.sub(" ", text) if len(_ITEM.findall(text)) > 1 else text
    for sign, whole, fraction, percent in _NUMBER.findall(_NO_FIGURES.sub(" ", text)):
        yield (figure := Decimal(f"{sign[:1]}{whole.replace(',', '')}{fraction}"))
        if percent:
            yield figure.scaleb(-2)
    yield from (
        Decimal(_WORDS.index(word)) for word in re.findall("[a-z-]+", _NO_COUNT.sub("", text)) if word in _WORDS
    )
    counted = re.findall(f"(?<![二百{_CHINESE}])([{_CHINESE}])[个笔位条张件名次种]", text)
    yield from (Decimal(_CHINESE.index(word)) for word in counted)


def _is_rounding(figure: Decimal, value: Decimal) -> bool:
    """A whole number must be exact."""
    if figure == value or value == value.to_integral_value():
        return figure == value
    last_place = Decimal(1).scaleb(int(figure.as_tuple().exponent))
    return abs(figure - value) <= min(last_place / 2, abs(value) * TOLERANCE)
