"""Tell a process that is still at work from one that was killed, by a lock that the system drops with it."""

import fcntl
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

from tenfold.errors import TenfoldError


@contextmanager
def holding(folder: Path) -> Iterator[str]:
    """Give a new holder's name. `is_held` is true of it until this block or its process ends."""
    file = folder / secrets.token_hex(8)
    try:
        folder.mkdir(exist_ok=True)
        descriptor = os.open(file, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    except OSError as error:
        raise TenfoldError(f"Cannot take a lock in {folder}: {error.strerror}.") from None
    try:
        yield file.as_uri()
    finally:
        file.unlink(missing_ok=True)
        os.close(descriptor)


def is_held(name: str) -> bool:
    file = Path(unquote(name.removeprefix("file://"), errors="surrogateescape"))
    try:
        with file.open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        file.unlink()
    except FileNotFoundError:
        pass
    except OSError:  # It is locked, or there is no way to tell.
        return True
    return False
