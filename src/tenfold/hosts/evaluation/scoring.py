"""Tell whether an answer gives a value, however it writes a number or a date. No model judges."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from decimal import Decimal

from tenfold.hosts.evaluation import dates

TOLERANCE = Decimal("0.005")  # of a fraction that was rounded

_WORDS = "zero one two three four five six seven eight nine ten eleven twelve".split()
_CHINESE = "零一两三四五六七八九十"
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]{1,99})?(e[-+]?[0-9]{1,3})?")
_NUMBER = re.compile(r"(?<![\w.])(-[$€£¥]?)?(\d{1,3}(?:,\d{3})+(?!\d)|\d+)(\.\d+)?( ?%)?", re.ASCII)
# These hold no figure: a citation, and a currency's code.
_NO_FIGURES = re.compile(r"(?<![\w/])/[a-z_][^\s)\]、。]*|\b(rmb|cny|usd|eur|gbp)", re.ASCII)
_ITEM = re.compile(r"(?m)^ ?\d+[.)] ")
_NO_COUNT = re.compile(r"\b(no|the|which|this|that) one\b|\bone of\b")
_MIDNIGHT = re.compile(r"(?<=\d{4}-\d\d-\d\d) 00:00$")
_SYNONYMS = {"true": "true|^yes", "false": "false|^no"}


def missing(expected: Sequence[str], answer: str) -> list[str]:
    """Give the expected values that the answer lacks. An ambiguous date counts if any reading of it is right."""
    text = _plain(answer)
    figures, texts = [*_figures(dates.without_days(text))], {text, *dates.readings(text)}

    def is_given(value: str) -> bool:
        number = _number_in(value)
        if number is not None and any(_is_rounding(figure, number) for figure in figures):
            return True
        spellings = {value, *dates.whole_dates(value), *(_MIDNIGHT.sub("", each) for each in dates.readings(value))}
        if _PLAIN_NUMBER.fullmatch(value):  # its digits prove nothing as text, but it may stand for a date
            spellings = {*spellings, dates.from_serial_number(value)} - {value}
        return any(_is_in(each, spelling) for each in texts for spelling in spellings)

    return [value for value in expected if not is_given(_plain(value))]


def meanings(value: str) -> list[str]:
    """Give the readings of a value. There are several if it holds an ambiguous date."""
    return dates.readings(_plain(value))


def _number_in(value: str) -> Decimal | None:
    """Read a number, also in a sheet's format: 1,234.5, 1.234,5, 1 234,5, $12, 25%, and (40) or 40- for a loss."""
    if _PLAIN_NUMBER.fullmatch(value):
        return Decimal(value)
    bare = re.sub(r" ?[$€£¥] ?", "", value)
    if loss := re.fullmatch(r"\((.+)\)|(.+)-", bare):
        bare = f"-{loss[1] or loss[2]}"
    digits = bare.removesuffix("%").strip()
    for grouping, point in (("[, ']", "."), ("[. ']", ",")):
        if re.fullmatch(rf"-?([1-9][0-9]{{0,2}}({grouping}[0-9]{{3}})+|[0-9]+)([{point}][0-9]+)?", digits):
            plain = re.sub(grouping, "", digits).replace(point, ".")
            if _PLAIN_NUMBER.fullmatch(plain):
                return Decimal(plain).scaleb(-2) if bare.endswith("%") else Decimal(plain)
    return None


def _is_in(text: str, value: str) -> bool:
    pattern = _SYNONYMS.get(value) or r"\s?".join(map(re.escape, value.split()))
    before, after = (bool(re.match("[a-z0-9]", end)) for end in (value[:1], value[-1:]))
    return bool(re.search(f"{'(?<![a-z0-9])' * before}(?:{pattern}){'(?![a-z0-9])' * after}", text))


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", text.replace("，", "、")).casefold().replace("’", "'")
    text = re.sub("[−‐]", "-", text)  # a minus sign, and the hyphen that models put in dates to keep them on one line
    text = re.sub(r"[^\S\n]+", " ", re.sub(r"[*`]", "", text)).strip()
    return re.sub(r" ?\n\s*", "\n", text)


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
    """Tell whether the figure is the value, perhaps rounded. A whole number must be exact."""
    if figure == value or value == value.to_integral_value():
        return figure == value
    last_place = Decimal(1).scaleb(int(figure.as_tuple().exponent))
    return abs(figure - value) <= min(last_place / 2, abs(value) * TOLERANCE)
