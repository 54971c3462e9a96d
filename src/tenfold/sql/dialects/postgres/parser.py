"""Postgres's own parser, from libpg_query. This is the only module that touches it."""

import json
from typing import Any

from postgast import scan
from postgast.native import lib

from tenfold.sql.backend import QueryError, too_deep

Node = dict[str, Any]


def parse(sql: str) -> list[Node]:
    """Parse SQL into statements, with positions in bytes of UTF-8.

    It asks for JSON, since postgast's protobuf route stops at some fifty terms in a sum.
    """
    result = lib.pg_query_parse(sql.encode())
    try:
        if result.error:
            error = result.error.contents
            if error.message.startswith((b"memory exhausted", b"stack depth")):
                raise too_deep()
            raise QueryError(error.message.decode(errors="replace") + locate(sql, error.cursorpos), "syntax")
        statements: list[Node] = json.loads(result.parse_tree.decode(errors="replace"))["stmts"]
        return statements
    except RecursionError:
        raise too_deep() from None
    finally:
        lib.pg_query_free_parse_result(result)


def token_spans(sql: str) -> list[tuple[int, int]]:
    """Find where each token of SQL that parses starts and ends, in bytes. Comments are left out."""
    text = sql.encode()
    return [(each.start, each.end) for each in scan(sql).tokens if not text.startswith((b"--", b"/*"), each.start)]


def locate(sql: str, position: int) -> str:
    """Show where an error is. Postgres counts characters from 1, and gives 0 for nowhere."""
    if not 0 < position <= len(sql):
        return ""
    before, after = sql[max(0, position - 41) : position - 1], sql[position - 1 : position + 39]
    return "\nHere: " + " ".join(f"{before}▶{after}".split())
