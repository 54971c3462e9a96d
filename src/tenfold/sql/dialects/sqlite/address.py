"""The address of a SQLite database, which is the path of its file."""

import os
import re
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import unquote

from tenfold.config.home import Home
from tenfold.errors import ConfigError
from tenfold.sandbox.guards import SQLITE_ENDINGS
from tenfold.sql.address import Address, local_path
from tenfold.sql.backend import Backend, BackendOptions
from tenfold.sql.writer import Transaction
from tenfold.store.backend import StoreBackend
from tenfold.store.sqlite import SqliteBackend


@dataclass(frozen=True)
class SqliteAddress(Address):
    real: Path
    as_written: Path  # with its symbolic links still in it

    @classmethod
    def parse(cls, url: str, folder: Path) -> Self:
        """Read a path or a URL. As in SQLAlchemy, three slashes start a relative path and four an absolute one."""
        if match := re.match(r"[A-Za-z][A-Za-z0-9]*(?:\+\w+)?:///?([^?]*)", url):
            return cls(_file_in_url(match[1], folder), folder / os.path.expanduser(match[1]))
        return cls(local_path(url, folder), folder / os.path.expanduser(url))

    def __str__(self) -> str:
        return str(self.real)

    @property
    def location(self) -> str:
        return str(self.real)

    @property
    def file(self) -> Path:
        return self.real

    @property
    def local_files(self) -> list[Path]:
        links = [self.as_written] if self.as_written.resolve() == self.real else []
        journals = [Path(os.path.realpath(self.real) + ending) for ending in SQLITE_ENDINGS]
        return [self.real, *links, *journals]

    def backend(self, options: BackendOptions) -> Backend:
        from tenfold.sql.dialects.sqlite.backend import SQLite

        return SQLite(self.real, options.hasher, options.query_seconds)

    def writing(self, seconds: float) -> AbstractAsyncContextManager[Transaction]:
        from tenfold.sql.dialects.sqlite.writer import writing

        return writing(self.real, seconds)

    def store_backend(self, home: Home) -> StoreBackend:
        return SqliteBackend(self.real, home.locks, home.create)


def _file_in_url(name: str, folder: Path) -> Path:
    if name in ("", ":memory:"):
        raise ConfigError("The SQLite URL names no file. Write sqlite:///shop.db, or just the path.")
    file = local_path(name, folder)
    if not file.exists() and (folder / unquote(name)).exists():
        file = folder / unquote(name)
    if not file.exists() and Path("/", name).is_file():
        raise ConfigError(f"There is no file {file}. For /{name}, write four slashes: sqlite:////{name}")
    return file.resolve()
