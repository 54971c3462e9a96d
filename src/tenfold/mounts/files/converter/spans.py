"""Make HTML tables ready for Markdown."""

import re
from copy import copy
from typing import Any


def repeat_spanning_cells(table: Any) -> None:
    """Copy a cell into each row that it spans.

    Markdown has no such cells, so those to its right would otherwise move left.
    """
    above: dict[int, tuple[Any, int]] = {}  # by column, with the number of rows that each still covers
    for row in (each for each in table.find_all("tr") if each.find_parent("table") is table):
        cells, column = [cell.extract() for cell in row.find_all(["td", "th"], recursive=False)], 0
        while cells or column in above:
            cell, rows = above.pop(column) if column in above else (cells[0], _span(cells.pop(0), "rowspan"))
            row.append(copy(cell))
            if rows > 1:
                above[column] = cell, rows - 1
            column += _span(cell, "colspan")


def _span(cell: Any, name: str) -> int:
    return int(number[0]) if (number := re.fullmatch("[1-9][0-9]{0,2}", cell.get(name, "").strip())) else 1
