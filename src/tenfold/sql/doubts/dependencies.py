"""The functional dependencies of a query: which rows and values decide which others.

A row decides its columns, a key decides its row, and each of two equal values decides the other. A join does not
repeat a row that decides all the rows that it is joined to.
"""

from collections.abc import Iterable, Sequence

from tenfold.sql.doubts.keys import Keys
from tenfold.sql.tables import Column, Table


class Fact:
    """A row or a value, which may be decided by others."""

    __slots__ = ("decides", "helps_decide")

    def __init__(self) -> None:
        self.decides: list[Fact] = []  # by itself
        self.helps_decide: list[tuple[Sequence[Fact], Fact]] = []  # each with all that it takes

    def follows_from(self, premises: Sequence["Fact"]) -> None:
        for premise in premises:
            premise.helps_decide.append((premises, self))


class Term(Fact):
    """A column or an expression. One with no `sources` is a constant."""

    __slots__ = ("equals", "inputs", "is_amount", "is_key", "is_link", "origin", "sources")

    def __init__(self, sources: tuple["RowSource", ...], origin: tuple[Table, Column] | None = None) -> None:
        super().__init__()
        self.sources = sources
        self.origin = origin  # the column that it is a plain copy of
        self.equals: list[Term] = []
        self.inputs: Sequence[Term] = ()  # the columns of an expression
        self.is_amount = bool(sources)  # It takes its size from a column, which `CASE WHEN paid THEN 1 END` does not.
        self.is_key = False  # It is a whole key of a table.
        self.is_link = False  # It is in a foreign key.

    def equate(self, other: "Term") -> None:
        for one, another in ((self, other), (other, self)):
            one.equals.append(another)
            one.decides.append(another)

    def all_equal(self) -> list["Term"]:
        """List this value, and those that equal it directly or through others."""
        found = [self]
        for value in found:
            found += (each for each in value.equals if each not in found)
        return found


class RowSource(Fact):
    """A row of a table, which has `keys`, or of a subquery that groups its `inner` sources, or of anything else."""

    __slots__ = ("columns", "inner", "is_optional", "is_unsure", "keys", "name")

    def __init__(self, name: str, keys: Keys | None = None, inner: Sequence["RowSource"] = ()) -> None:
        super().__init__()
        self.name, self.keys, self.inner = name, keys, inner
        self.columns: dict[str, Term] = {}  # those that the query has named so far
        self.is_optional = False  # It is on the right of a LEFT JOIN.
        self.is_unsure = False  # A condition that is not understood may leave just one of its rows.

    def column(self, name: str) -> Term:
        if value := self.columns.get(name):
            return value
        value = self.columns[name] = Term((self,))
        self.decides.append(value)
        if self.keys:
            value.origin = self.keys.table, self.keys.columns[name]
            value.is_link = name in self.keys.linked
            for named, key in self.keys.deciding:
                if name in named and self.columns.keys() >= named:
                    self.follows_from([self.columns[each] for each in key])
                    value.is_key |= len(named) == 1
        return value


def decided_by(given: Iterable[Fact]) -> set[Fact]:
    known: set[Fact] = set()
    waiting = [*given]
    while waiting:
        if (fact := waiting.pop()) not in known:
            known.add(fact)
            waiting += fact.decides
            for premises, conclusion in fact.helps_decide:
                if known.issuperset(premises):
                    waiting.append(conclusion)
    return known
