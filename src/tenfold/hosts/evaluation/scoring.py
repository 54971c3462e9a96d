"""Whether an answer gives a value, however it writes a number or a date. No model judges."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from decimal import Decimal

TOLERANCE = Decimal("0.005")  # of a fraction that was rounded

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
_MONTH = rf"\b(?P<name>{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_DATES = (
    rf"{_MONTH} {_DAY},? (?P<year>\d{{4}})",
    rf"\b{_DAY} (?:of )?{_MONTH},? (?P<year>\d{{4}})",
    rf"{_MONTH},? (?:of )?(?P<year>\d{{4}})",
    r"(?P<year>\d{4}) ?年 ?(?P<month>\d\d?) ?月(?: ?(?P<day>\d\d?) ?[日号])?",
)
_WORDS = "zero one two three four five six seven eight nine ten eleven twelve".split()
_CHINESE = "零一两三四五六七八九十"
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]{1,99})?(e[-+]?[0-9]{1,3})?")
_NUMBER = re.compile(r"(?<![\w.])(-[$€£¥]?)?(\d{1,3}(?:,\d{3})+(?!\d)|\d+)(\.\d+)?( ?%)?", re.ASCII)
# A citation, a date and the number of an item in a list are none of them a figure.
_NO_FIGURES = re.compile(r"(?<![\w/])/[a-z_][^\s)\]]*|\d{4}-\d\d(-\d\d)?\b|^ ?\d+[.)] ", re.ASCII | re.MULTILINE)
_SYNONYMS = {"true": "true|yes", "false": "false|no"}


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
    month = _MONTHS.index(parts["name"]) + 1 if "name" in parts else int(parts["month"])
    return f"{parts['year']}-{month:02}" + (f"-{int(parts['day']):02}" if parts.get("day") else "")


def _figures(text: str) -> Iterator[Decimal]:
    for sign, whole, fraction, percent in _NUMBER.findall(_NO_FIGURES.sub(" ", text)):
        yield (figure := Decimal(f"{sign[:1]}{whole.replace(',', '')}{fraction}"))
        if percent:
            yield figure.scaleb(-2)
    yield from (Decimal(_WORDS.index(word)) for word in re.findall("[a-z-]+", text) if word in _WORDS)
    counted = re.findall(f"(?<![二百{_CHINESE}])([{_CHINESE}])[个笔位条张件名次种]", text)
    yield from (Decimal(_CHINESE.index(word)) for word in counted)


def _is_rounding(figure: Decimal, value: Decimal) -> bool:
    """A whole number must be exact."""
    if figure == value or value == value.to_integral_value():
        return figure == value
    last_place = Decimal(1).scaleb(int(figure.as_tuple().exponent))
    return abs(figure - value) <= min(last_place / 2, abs(value) * TOLERANCE)
