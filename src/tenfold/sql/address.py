"""Where a database is, from the ways people write it."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from tenfold.errors import ConfigError

FORMS = "Write postgresql://USER:PASSWORD@HOST/NAME, or the path of a SQLite file."


@dataclass(frozen=True, slots=True)
class PostgresAddress:
    conninfo: str = field(repr=False)

    def __str__(self) -> str:
        return without_password(self.conninfo)


Address = PostgresAddress | Path


def parse_address(url: str, folder: Path) -> Address:
    """A SQLite database is its path, which starts at `folder` if it is relative."""
    url = url.strip()
    if not url or "\0" in url:
        raise ConfigError(f"The database URL {'has a NUL character' if url else 'is empty'}. {FORMS}")
    match = re.fullmatch(r"([A-Za-z][A-Za-z0-9:]*?)(?:\+\w+)?://(.*)", url, re.DOTALL)
    if not match:
        if os.path.lexists(file := local_path(url, folder)):
            return file
        if re.match(r"\w+\s*=", url):
            return PostgresAddress(url)
        if re.search(r":.*@|://|password\s*=|^postgres(ql)?:", url, re.IGNORECASE):
            raise ConfigError(f"{without_password(url)} is not a database URL. {FORMS}")
        return file
    scheme, rest = match[1].lower(), match[2]
    if scheme in ("postgres", "postgresql"):
        return PostgresAddress(f"postgresql://{rest}")
    if scheme in ("sqlite", "sqlite3"):
        return _sqlite_file(rest.partition("?")[0], folder)
    if scheme in ("mysql", "mariadb"):
        raise ConfigError("MySQL is not supported yet: Tenfold reads PostgreSQL and SQLite.")
    raise ConfigError(f"Tenfold reads PostgreSQL and SQLite, and cannot open a {scheme}:// URL. {FORMS}")


def local_path(text: str | os.PathLike[str], folder: Path) -> Path:
    return Path(os.path.realpath(folder / os.path.expanduser(text)))


def written_path(url: str, folder: Path) -> Path:
    """A SQLite database's path with its links still in it."""
    match = re.fullmatch(r"[\w+]+:///?([^?]*).*", url.strip(), re.DOTALL)
    return folder / os.path.expanduser(match[1] if match else url.strip())


def without_password(url: str) -> str:
    """Errs towards hiding too much, since a malformed URL is the one that gets shown."""
    url = re.sub(r"((?:password|pwd)\s*=\s*)('(\\.|[^'])*'?|(\\.|[^&\s])*)", r"\1***", url, flags=re.IGNORECASE)
    may_have_one = re.match(r"[\w+]+://[^:@/]*:.*@", url, re.DOTALL)  # a password can start as a port does
    if not may_have_one and re.match(r"[\w+]+://([^:@/?]*@)?([^:@/?]*|\[[0-9a-f:]+\])(:[0-9]+)?(/[^@?]*)?(\?|\Z)", url):
        return url  # well formed, with no password before the host
    if "@" in url:
        return re.sub(r"^((?:[^@/]*://)?+[^:]*):.*@", r"\1:***@", url, flags=re.DOTALL)
    return re.sub(r"(://[^:/]*):[^/]*", r"\1:***", url)


def _sqlite_file(rest: str, folder: Path) -> Path:
    """As in SQLAlchemy, three slashes start a relative path and four an absolute one."""
    name = rest.removeprefix("/")
    if name in ("", ":memory:"):
        raise ConfigError("The SQLite URL names no file. Write sqlite:///shop.db, or just the path.")
    file = local_path(name, folder)
    if not file.exists() and (folder / unquote(name)).exists():
        file = folder / unquote(name)
    if not file.exists() and Path("/", name).is_file():
        raise ConfigError(f"There is no file {file}. For /{name}, write four slashes: sqlite:////{name}")
    return file.resolve()
