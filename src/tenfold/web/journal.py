"""Keep the finished queries of a batch on disk, so that none is paid for twice."""

import asyncio
import fcntl
import json
import os
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

KEPT_SECONDS = 7 * 86_400

Record = dict[str, Any]


class Journal:
    """A file with a line of JSON for each query's outcome. Only each line's position is kept in memory."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._places: dict[str, tuple[int, int]] = {}
        self._failed: set[str] = set()
        self._end = file.seek(0)
        for line in file:
            with suppress(ValueError, LookupError, TypeError):  # a kill may have cut it short
                self._note(json.loads(line), len(line))
            self._end += len(line)

    def unfinished(self, queries: Iterable[str]) -> list[str]:
        """Return the queries that have no answer.

        Those never tried come first, so that a run of errors cannot keep them out.
        """
        return sorted(
            (each for each in queries if each not in self._places or each in self._failed),
            key=self._failed.__contains__,
        )

    def get(self, query: str) -> Record | None:
        place = self._places.get(query)
        return json.loads(os.pread(self._file.fileno(), *place)) if place else None

    def add(self, record: Record) -> None:
        line = f"\n{json.dumps(record)}".encode()
        self._file.write(line)
        self._file.flush()
        self._note(record, len(line))
        self._end += len(line)

    def _note(self, record: Record, length: int) -> None:
        (self._failed.add if record["status"] == "error" else self._failed.discard)(record["query"])
        self._places[record["query"]] = length, self._end


@asynccontextmanager
async def open_journal(folder: Path, name: str) -> AsyncIterator[Journal]:
    """Open a journal, waiting for any other process that has it open."""
    folder.mkdir(exist_ok=True)
    for old in folder.iterdir():
        with suppress(OSError):
            if old.stat().st_mtime < time.time() - KEPT_SECONDS:
                old.unlink()
    with (folder / name).open("a+b") as file:
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            await asyncio.sleep(0.2)
        yield await asyncio.to_thread(Journal, file)
