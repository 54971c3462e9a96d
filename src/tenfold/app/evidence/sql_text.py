"""Read from a query's text which of its values the model wrote itself, and which columns it shows.

The query has already run, and nothing is allowed or refused on what is found here. So this reads only tokens, which
serves every dialect, and leaves out what it cannot tell.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise

from tenfold.app.evidence.figures import values_in

# Smaller whole numbers are everywhere in code, as in round(x, 2) and THEN 1, and are as often true counts.
LARGEST_ORDINARY = 100

_TOKEN = re.compile(
    r"""--[^\n]*|/\*.*?(?:\*/|\Z)|('(?:[^']|'')*+'|"[^"]*"|`[^`]*`|\d[\d_]*\.?\d*(?:[eE][-+]?\d+)?|\w+|::|\S)""",
    re.DOTALL,
)
_CLAUSES = {"select", "values", "from", "where", "having", "on", "group", "order", "limit", "offset", "window", "fetch"}
_OPERATORS = {*"*/%<>=", "like", "ilike", "between", "and", "when"}
_SET_OPERATIONS = {"union", "intersect", "except"}


@dataclass(frozen=True, slots=True)
class Selection:
    """The outermost SELECT, in lower case.

    `columns` has, by its heading, the qualifier and the name of each plain column. `stars` has the qualifier of each
    `*`. `relations` has what it selects from, by name and by alias. No qualifier is the empty text.
    """

    columns: dict[str, tuple[str, str]]
    computed: set[str]
    stars: list[str]
    relations: dict[str, str]


def is_distinctive(value: Decimal) -> bool:
    return value > LARGEST_ORDINARY or value != value.to_integral_value()


def literals_shown(sql: str) -> set[Decimal]:
    """Give the numbers that a query puts into its own result, as `SELECT 999999` does.

    One that only filters, compares or scales is not among them: if the result has it too, the data does.
    """
    tokens, literals = ["", *_tokens(sql), ""], set[Decimal]()
    # For each open parenthesis: the clause, and whether its items stand directly in that parenthesis.
    levels = [("", False)]
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        clause, has_items = levels[-1]
        if token == "(":
            levels.append(("where" if before == "in" else clause, clause == "values"))
        elif token == ")" and len(levels) > 1:
            levels.pop()
        elif token in _CLAUSES:
            levels[-1] = (token, True)
        elif clause in ("select", "values") and re.match(r"['\d]", token) and not {before, after} & _OPERATORS:
            is_item = has_items and before in ("select", "distinct", ",", "(") and after not in ("+", "-")
            values = values_in(token.strip("'").replace("_", ""))
            literals.update(values if is_item else filter(is_distinctive, values))
    return literals


def names_given(sql: str) -> set[str]:
    """List the names that subqueries and CTEs give to something other than the column of that name.

    It has `*` if that may be any name. `c.id AS customer_id` is taken to be what it says.
    """
    names, tokens, levels = set[str](), ["", "", "", *_tokens(sql), "", ""], [(0, list[str]())]
    for at, token in enumerate(tokens):
        if token != ")" or len(levels) == 1:
            levels[-1][1].append(token)
            levels += [(at, [])] if token == "(" else []
            continue
        start, inside = levels.pop()
        if "select" in inside:
            inner = _selection(inside)
            names |= inner.computed | ({"*"} if _SET_OPERATIONS.intersection(inside) else set())
            names.update(new for new, (_, old) in inner.columns.items() if not f"_{new}".endswith(f"_{old}"))
        follows_alias = tokens[start - 2] in (")", "as") and tokens[start - 1] not in ("using", "on")
        starts_cte = tokens[at + 1] == "as" and tokens[at + 2] in ("(", "not", "materialized")
        if (follows_alias or starts_cte) and {*inside[1::2]} <= {","}:  # a list of columns
            names.update(map(_name, inside[::2]))
    return names


def selection_of(sql: str) -> Selection:
    return _selection(_outermost(_tokens(sql)))


def _selection(tokens: Iterable[str]) -> Selection:
    clauses: dict[str, list[str]] = {}
    clause = ""
    for token in tokens:
        if token in _SET_OPERATIONS:  # A column then has values from several places.
            return Selection({}, set(), [], {})
        if token in _CLAUSES and token != "on":
            clause = token
        else:
            clauses.setdefault(clause, []).append(token)
    selection = Selection({}, set(), [], dict(_relations(clauses.get("from", []))))
    for item in _items([token for token in clauses.get("select", []) if token not in ("distinct", "as")]):
        *qualifiers, name = [_name(token) for token in item[::2]] if _is_dotted(item) else [""]
        heading = name
        if not name and _is_dotted(item[:-1]):
            *qualifiers, name = map(_name, item[:-1:2])
            heading = _name(item[-1])
        if name == "*":
            selection.stars.append("".join(qualifiers[-1:]))
        elif name:
            selection.columns[heading] = ("".join(qualifiers[-1:]), name)
        else:
            selection.computed.add(_name(item[-1]))
    return selection


def _tokens(sql: str) -> list[str]:
    return [token.lower() for token in _TOKEN.findall(sql) if token]


def _name(token: str) -> str:
    return token.strip('"`')


def _outermost(tokens: list[str]) -> Iterator[str]:
    """Yield the tokens that are in no parentheses, and "(" for each pair of those."""
    depth = 0
    for token in tokens:
        if not depth:
            yield token
        depth += (token == "(") - (token == ")")


def _items(tokens: list[str]) -> list[list[str]]:
    commas = [-1, *(place for place, token in enumerate(tokens) if token == ","), len(tokens)]
    return [tokens[start + 1 : end] for start, end in pairwise(commas) if end > start + 1]


def _is_dotted(tokens: list[str]) -> bool:
    """Tell whether the tokens are a name such as `o.id`, and nothing else."""
    are_names = all(re.match(r'[^\W\d]|["`*]', token) for token in tokens[::2])
    return len(tokens) % 2 == 1 and are_names and all(token == "." for token in tokens[1::2])


def _relations(tokens: list[str]) -> Iterator[tuple[str, str]]:
    """Yield each name by which a FROM clause knows a relation, and the relation's own. A subquery's is "("."""
    for item in _items(["," if token == "join" else token for token in tokens if token != "as"]):
        while item[1:2] == ["."] and item[2:]:
            item = item[2:]
        yield from ((_name(token), _name(item[0])) for token in item[:2])
