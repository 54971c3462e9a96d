"""Worked examples that open a small model's conversation. It learns more from one of these than from rules."""

import json

from tenfold.engine import Call, Reply, Result
from tenfold.engine.entries import Returned, UserMessage

Example = tuple[UserMessage | Reply | Returned, ...]

# It rounds, since a small model misreads a sum of floats such as 12.300000000000002.
_EXAMPLE_SQL = (
    "SELECT a.name, ROUND(SUM(b.sales), 2) AS sold FROM books b JOIN authors a ON a.id = b.author_id "
    "GROUP BY a.name ORDER BY sold DESC LIMIT 2"
)
_LOOK_UP_SQL = "SELECT a.name FROM books b JOIN authors a ON a.id = b.author_id WHERE b.id = 8"
LOOK_UP_QUESTION = UserMessage("Another example: who wrote book 8?")
SQL_EXAMPLE: Example = (
    LOOK_UP_QUESTION,
    Reply("", (Call("look_up", "QueryData", json.dumps({"sql": _LOOK_UP_SQL})),)),
    Returned(0, Result.of("name\nLu")),
    Reply("Lu. Source: /books/8"),
    UserMessage("A last example: which two authors sold the most?"),
    Reply("", (Call("example", "QueryData", json.dumps({"sql": _EXAMPLE_SQL})),)),
    Returned(0, Result.of("name\tsold\nAmes\t910.25\nLu\t42.5")),
    Reply("Ames (910.25) and Lu (42.5). Sources: /books, /authors"),
)
SEARCH_QUESTION = UserMessage(
    "An example, on another database with books(id, title, blurb, author_id→authors, year, sales) and "
    "authors(id, name): which book mentions a lighthouse?"
)
GREP_EXAMPLE: Example = (
    SEARCH_QUESTION,
    Reply("", (Call("search", "Grep", json.dumps({"pattern": "lighthouse"})),)),
    Returned(0, Result.of("/books/3/blurb:1: A year in a lighthouse.\n[/books/3 is The Rock]")),
    Reply("The Rock. Source: /books/3"),
)
KNOWLEDGE_EXAMPLE: Example = (
    UserMessage("An example, on other documents: when does the library close on Sundays?"),
    Reply("", (Call("example", "Grep", json.dumps({"pattern": "library close Sunday", "mode": "ranked"})),)),
    Returned(
        0,
        Result.of(
            "/docs/town/hours.md:4-9: On Sundays the library closes at 4 pm.\n/docs/town/parks.md:2: Open daily."
        ),
    ),
    Reply("At 4 pm. Source: /docs/town/hours.md"),
)
