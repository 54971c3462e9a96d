"""The tokenizer that definitions, hints, doubts and evidence share."""

import random
from contextlib import suppress

import pytest

from tenfold.sql.dialects.postgres.dialect import PostgresDialect
from tenfold.sql.dialects.sqlite.dialect import SqliteDialect
from tenfold.sql.syntax import Unreadable, entries_of, items_of, outputs_of, selects_of
from tenfold.sql.tokens import Name, Text

POSTGRES, SQLITE = PostgresDialect.tokenizer(), SqliteDialect.tokenizer()


@pytest.mark.parametrize(
    ("tokenizer", "sql", "tokens"),
    [
        (POSTGRES, "SELECT/* a */x<>.5, 1e-3 -- b", ["select", "x", "<>", ".5", ",", "1e-3"]),
        (POSTGRES, "THEN .5 2024_sales 1_000", ["then", ".5", "2024_sales", "1_000"]),
        (POSTGRES, r"E'\'' $a$'$$--$a$ 'it''s'", [Text(r"E'\''"), Text("$a$'$$--$a$"), Text("'it''s'")]),
        (POSTGRES, 'Crm /* a.b */ . "U""s.x"', [Name(("crm", 'u"s.x'), ("Crm", '"U""s.x"'))]),
        (POSTGRES, "o.*, a[1]", [Name(("o", "*"), ("o", "*")), ",", "a", "[", "1", "]"]),
        (SQLITE, "[A b].`c` e'\\'", [Name(("a b", "c"), ("[A b]", "`c`")), "e", Text("'\\'")]),
        (SQLITE, "'open", ["'", "open"]),
    ],
)
def test_each_dialect_has_its_own_strings_and_quoted_names(tokenizer, sql, tokens):
    assert [*tokenizer.tokens(sql)] == [span.token for span in tokenizer.spans(sql)] == tokens


@pytest.mark.parametrize("tokenizer", [POSTGRES, SQLITE])
def test_no_text_makes_the_readers_of_evidence_fail(tokenizer):
    pieces = "select distinct on from join left only as case end union ( ) [ ] , . * :: a o.* 1 ' \" $$ -- /* */ \n ß"
    chance, entries = random.Random(3), 0
    for _ in range(3000):
        sql = chance.choice(["", " "]).join(chance.choices(pieces.split(" "), k=chance.randrange(12)))
        assert all(sql[span.start : span.end] == span.text for span in tokenizer.spans(sql))
        with suppress(Unreadable):
            for clauses in selects_of(items_of(sql, tokenizer)):
                entries += len([*outputs_of(clauses.get("select", ())), *entries_of(clauses.get("from", ()))])
    assert entries > 100
