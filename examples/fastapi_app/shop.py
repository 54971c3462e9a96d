"""The shop's own database and login, which know nothing of Tenfold."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

DATABASE = "shop.db"


@dataclass(frozen=True)
class User:
    tenant_id: int
    name: str
    is_staff: bool


@contextmanager
def transaction() -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(DATABASE)) as db, db:
        yield db


def hash_token(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def find_user(token: str) -> User | None:
    with transaction() as db:
        query = "SELECT tenant_id, name, is_staff FROM users WHERE token_hash = ?"
        row = db.execute(query, [hash_token(token)]).fetchone()
    return User(*row) if row else None
