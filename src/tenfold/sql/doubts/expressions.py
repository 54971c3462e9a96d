"""Read the expressions and conditions of one SELECT, and record what they say about its rows."""

import re
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from tenfold.sql.doubts.dependencies import Fact, RowSource, Term
from tenfold.sql.doubts.filters import TEXT_FUNCTIONS, Filter, filters_in
from tenfold.sql.syntax import KEYWORDS, Case, Group, Item, Items, conjuncts, split
from tenfold.sql.tokens import Name, Text

_COMPARISONS = frozenset("= == <> != < > <= >= is in like ilike between".split())
_ADDING = {"sum": "sum", "total": "sum", "avg": "avg", "count": "count"}
_AGGREGATES = frozenset(
    "sum total avg count min max bool_and bool_or every string_agg group_concat array_agg json_agg jsonb_agg "
    "json_group_array json_group_object stddev variance percentile_cont percentile_disc mode".split()
)
# A filter on a column with such a name is the usual way to pick one of a row's children.
_PICKS_ONE = re.compile("primary|default|current|latest|(?<![a-z])main|position|rank")


class Relation(NamedTuple):
    """A table or a subquery in a FROM. Its columns are made on demand, since a query names few of them."""

    sources: list[RowSource]
    names: Collection[str]  # of its columns, in order
    column: Callable[[str], Term]
    has_other_columns: bool = False  # Not all of its columns are known, so any name may be one.
    constants: Sequence[Fact] = ()


class Aggregate(NamedTuple):
    function: str  # sum, avg or count
    call: Items
    argument: Term


class Namespace:
    """The names that one SELECT can use, and what has been learnt from its expressions."""

    def __init__(
        self, outer: "Namespace | None", read_subquery: Callable[[Items, "Namespace"], object], wants_filters: bool
    ) -> None:
        self._outer, self._read_subquery = outer, read_subquery
        self._values: dict[Items, Term] = {}
        self._used_by_subquery: list[Term] = []
        self._subqueries = 0  # how many have been read so far
        self.wants_filters = wants_filters  # It is off under a NOT, where a misspelling loses no rows.
        self.relations: dict[str, Relation] = {}
        self.constants: list[Fact] = []  # what is the same in all of its rows
        self.aggregates: list[Aggregate] = []
        self.filters: list[Filter] = []
        self.has_aggregate = self.has_window = False

    def column(self, item: Item) -> Term | None:
        """Find the column that an item names. One of an enclosing query is a constant here."""
        if type(item) is Name:
            parts = item.parts
        elif type(item) is str and item not in KEYWORDS and item.isidentifier():
            parts = (item,)
        else:
            return None
        name = parts[-1]
        if len(parts) == 1:
            for relation in self.relations.values():
                if name in relation.names:
                    return relation.column(name)
            for relation in self.relations.values():
                if relation.has_other_columns:
                    return relation.column(name)
        elif named := self.relations.get(parts[-2]):
            return named.column(name) if name in named.names or named.has_other_columns else None
        if self._outer and (outer := self._outer.column(item)):
            self._outer._used_by_subquery.append(outer)
            return self._computed([], is_amount=False)
        return None

    def value(self, items: Items) -> Term:
        """Read an expression. Two that are written alike are one value, as in a select list and its GROUP BY."""
        if len(items) == 1 and (column := self.column(items[0])):
            return column
        if not (value := self._values.get(items)):
            inputs: list[Term] = []
            is_amount = self._walk(items, inputs)
            value = self._values[items] = self._computed(inputs, is_amount=is_amount)
            if len(inputs) == 1 and _is_one_column(items):
                value.equate(inputs[0])
        return value

    def _computed(self, inputs: list[Term], *, is_amount: bool) -> Term:
        value = Term(tuple({source: None for each in inputs for source in each.sources}))
        value.inputs, value.is_amount = inputs, is_amount
        value.follows_from(inputs)
        if not inputs:
            self.constants.append(value)
        return value

    def _walk(self, items: Items, inputs: list[Term]) -> bool:
        """Add an expression's columns to `inputs`, and say whether it takes its size from any of them."""
        wanted = self.wants_filters
        if wanted:
            self.filters += filters_in(items, self.column)
        is_amount = is_test = False
        before: Item = ""
        for at, item in enumerate(items):
            after = items[at + 1] if at + 1 < len(items) else ""
            if isinstance(item, Group):
                if before not in _ADDING:  # Those arguments have been read with their aggregate.
                    is_amount |= self._walk_group(item, inputs)
            elif item in _COMPARISONS:
                is_test = True
            elif item in ("and", "or", "not"):
                self.wants_filters = wanted and (item != "not" or before == "is")
            elif item == "over":
                self.has_window = True
            elif type(after) is Group:
                if item in _AGGREGATES:
                    is_amount |= self._walk_aggregate(items[at:], after, inputs)
            elif before in ("::", "as") or isinstance(after, Text) or (after == "from" and not at):
                pass  # It is a type, or the field in an EXTRACT.
            elif column := self.column(item):
                inputs.append(column)
                is_amount |= column.is_amount
            before = item
        self.wants_filters = wanted
        return is_amount and not is_test

    def _walk_group(self, group: Group, inputs: list[Term]) -> bool:
        if isinstance(group, Case):
            is_amount = False  # Only its results count, not its conditions.
            for branch in split(group, ("when",)):
                for place, part in enumerate(split(branch, ("then", "else"))):
                    is_amount |= self._walk(part, inputs) and place > 0
            return is_amount
        if not group.is_query:
            return self._walk(group, inputs)
        self._subqueries += 1
        self._used_by_subquery = []
        self._read_subquery(group, self)
        inputs += self._used_by_subquery
        return bool(self._used_by_subquery)

    def _walk_aggregate(self, items: Items, arguments: Group, inputs: list[Term]) -> bool:
        """Read the call that `items` start with."""
        call = items[: 4 if items[2:3] == ("filter",) else 2]
        following = items[len(call) : len(call) + 2]
        is_window = following[:1] == ("over",)
        self.has_aggregate |= not is_window and (items[0] not in ("min", "max") or "," not in arguments)
        if items[0] not in _ADDING:
            return False
        used: list[Term] = []
        subqueries = self._subqueries
        is_amount = self._walk(arguments, used)
        may_be_shared_out = self._subqueries > subqueries and "/" in arguments
        inputs += used
        if len(call) > 2:
            used += self.value(call[3:]).inputs
        # Repeats do not change whether a figure is zero.
        is_zero_test = following[1:] == ("0",) and following[0] in _COMPARISONS
        if not (is_window or is_zero_test or may_be_shared_out or arguments[:1] == ("distinct",)):
            self.aggregates.append(Aggregate(_ADDING[str(items[0])], call, self._computed(used, is_amount=is_amount)))
        return is_amount

    def require(self, condition: Items) -> None:
        """Learn from a condition that every row meets."""
        for part in conjuncts(condition):
            if sides := _sides_of_equality(part):
                self._require_equal(part, sides)
            else:
                subqueries, inputs = self._subqueries, list[Term]()
                self._walk(part, inputs)
                self._restrict(part, inputs, self._subqueries > subqueries)

    def _require_equal(self, condition: Items, sides: tuple[Items, Items]) -> None:
        if self.wants_filters:
            self.filters += filters_in(condition, self.column)
        subqueries = self._subqueries
        left, right = map(self.value, sides)
        if left.sources and right.sources:
            left.equate(right)
            if left.sources != right.sources:  # A join on a computed value may match just one row.
                _mark_unsure([each for side in (left, right) if not _stands_for_column(side) for each in side.inputs])
        else:
            value = left if left.sources else right
            self.constants.append(value)
            self._restrict(condition, [*value.inputs] or [value], self._subqueries > subqueries)

    def _restrict(self, condition: Items, inputs: list[Term], has_subquery: bool) -> None:
        """Note where a condition may leave only one row of a source, though no key says so."""
        # A subquery may pick the first or the latest row, unless it only gives a bound or a set of parents.
        is_bound = len(inputs) == 1 and ("<" in condition or ">" in condition or ">=" in condition)
        may_pick_one = has_subquery and not is_bound and not all(each.is_link for each in inputs)
        if may_pick_one or len({source for each in inputs for source in each.sources}) > 1:
            _mark_unsure(inputs)
        else:
            self.constants += [source for each in inputs if _picks_one_row(condition, each) for source in each.sources]


def _picks_one_row(condition: Items, value: Term) -> bool:
    """Recognise `tag.name = 'green'`, `address.is_primary`, and the `order.id IS NULL` that finds no match."""
    if not value.origin:
        return False
    table, column = value.origin
    is_named = column in table.label and (_sides_of_equality(condition) or _is_search_for_name(condition))
    has_no_match = condition[1:] == ("is", "null") and (value.equals or value.is_key or not column.nullable)
    return bool((is_named and "not" not in condition) or has_no_match or _PICKS_ONE.search(column.name.lower()))


def _is_search_for_name(condition: Items) -> bool:
    """Tell `LIKE '%action%'`, which is a careful way to name one row, from `LIKE 'Essay%'`, which picks a family."""
    patterns = [item.value or "" for item in condition if isinstance(item, Text)]
    is_family = any(each.startswith("%") != each.endswith("%") for each in patterns)
    return ("like" in condition or "ilike" in condition) and not is_family


def _mark_unsure(values: list[Term]) -> None:
    for value in values:
        for source in value.sources:
            source.is_unsure = True


def _stands_for_column(value: Term) -> bool:
    return not value.inputs or value.inputs[0] in value.equals


def _sides_of_equality(condition: Items) -> tuple[Items, Items] | None:
    """Give the two sides of a condition that says that they are equal."""
    match condition:
        case [*left, "in", Group() as right] if "," not in right and not right.is_query and "not" not in left:
            return None if "or" in left else (tuple(left), right)
        case [left_item, "is", "not", "distinct", "from", right_item]:
            return (left_item,), (right_item,)
    sides = split(condition, ("=", "=="))
    if len(sides) != 2 or "or" in condition or "not" in condition or "any" in condition:
        return None
    return sides[0], sides[1]


def _is_one_column(items: Items) -> bool:
    """Say whether an expression is a column that is at most cast, trimmed or put in another case."""
    match items:
        case [Group() as inner] | ["cast", Group() as inner]:
            return type(inner) is Group and _is_one_column(inner)
        case [function, Group() as inner] if function in TEXT_FUNCTIONS:
            return _is_one_column(inner)
        case [_] | [_, "::" | "as" | "collate", _]:
            return "date" not in items[1:]  # Many moments have one date.
    return False
