"""What a backend finds in a database: the tables and columns that the login may read."""

from dataclasses import dataclass
from typing import Literal

# "small" is any other type of bounded size, and "large" any other type at all.
Kind = Literal["text", "integer", "number", "time", "uuid", "binary", "small", "large"]
TableId = tuple[str, str]


@dataclass(frozen=True, slots=True)
class Column:
    """`sql` is the name as a query must spell it, quoted only if need be."""

    name: str
    sql: str
    type: str
    kind: Kind
    nullable: bool = True
    comment: str = ""
    choices: tuple[str, ...] = ()
    trigram_index: bool = False


@dataclass(frozen=True, slots=True)
class Link:
    """A foreign key."""

    source: TableId
    columns: tuple[str, ...]
    target: TableId
    target_columns: tuple[str, ...]


@dataclass(frozen=True, eq=False, slots=True)
class Table:
    schema: str
    name: str
    sql: str
    kind: str
    columns: tuple[Column, ...]
    key: tuple[Column, ...] = ()
    links: tuple[Link, ...] = ()
    indexes: tuple[tuple[str, ...], ...] = ()  # the columns of those that can find equal values
    checks: tuple[str, ...] = ()
    comment: str = ""
    estimated_rows: int | None = None
    unreadable: tuple[str, ...] = ()  # the columns that the login may not read
    in_search_path: bool = True

    # Filled in by the catalog.
    path: tuple[str, ...] = ()
    label: tuple[Column, ...] = ()
    note: str = ""
    key_is_configured: bool = False

    @property
    def id(self) -> TableId:
        return self.schema, self.name

    def column(self, name: str) -> Column | None:
        return next((column for column in (*self.columns, *self.key) if column.name == name), None)

    def named(self, names: tuple[str, ...]) -> tuple[Column, ...]:
        return tuple(column for name in names if (column := self.column(name)))


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def quote_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
