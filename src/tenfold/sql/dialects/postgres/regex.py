"""Translate a Grep pattern into a Postgres regex that matches at least as much."""

from functools import lru_cache

from tenfold.sql.prefilter import Prefilter
from tenfold.tree.pattern import Syntax

_DIGITS = r"0-9\u0660-\u1c59\ua620-\uabf9\uff10-\uff19\U000104a0-\U0001fbf9"  # every script's, and no Chinese


@lru_cache(maxsize=8)  # One search asks for it once for each column.
def relaxed_regex(prefilter: Prefilter) -> str | None:
    return None if prefilter.syntax is None else "(?w)" + _relax(prefilter.syntax)


def _relax(syntax: Syntax) -> str:
    """Write a regex that matches at least as much, and either case."""
    parts = []
    for operator, argument in syntax:
        match operator.name:
            case "LITERAL":
                parts.append(f"[{_cases(argument, argument)}]")
            case "IN":
                parts.append(_class(argument))
            case "ANY" | "NOT_LITERAL":
                parts.append(".")
            case "SUBPATTERN":
                parts.append(f"(?:{_relax(argument[3])})")
            case "BRANCH":
                parts.append(f"(?:{'|'.join(map(_relax, argument[1]))})")
            case "MAX_REPEAT" | "MIN_REPEAT":
                least, most, body = argument
                # Postgres unrolls repeats, and takes none above 255.
                parts.append(f"(?:{_relax(body)}){{{min(least, 32)},{most if most <= 32 else ''}}}")
            case "AT":
                name = argument.name
                parts.append("^" if "BEGINNING" in name else r"\r?$" if "END" in name else "")
            case "ASSERT" | "ASSERT_NOT":
                pass
            case _:
                parts.append(".*")
    return "".join(parts)


def _class(members: Syntax) -> str:
    ranges = []
    for operator, argument in members:
        if operator.name == "LITERAL":
            ranges.append(_cases(argument, argument))
        elif operator.name == "RANGE":
            ranges.append(_cases(*argument))
        elif operator.name == "CATEGORY" and argument.name == "CATEGORY_DIGIT":
            ranges.append(_DIGITS)
        else:
            return "."
    return f"[{''.join(ranges)}]"


def _cases(first: int, last: int) -> str:
    """Write the inside of a bracket: a range, with the other cases of its letters."""
    if last - first > 1000:
        return r"\u0001-\U0010ffff"
    characters = set(map(chr, range(first, last + 1)))
    others = {case for each in characters for case in (each.lower(), each.upper(), each.upper().lower())}
    for family in ("σς", "iIİı"):  # Python's lower and upper do not lead from each of these to all the others
        if others.intersection(family):
            others.update(family)
    codes = sorted(ord(each) for each in others - characters if len(each) == 1)
    return f"\\U{first:08x}-\\U{last:08x}" + "".join(f"\\U{code:08x}" for code in codes)
