"""Run jobs side by side, as one stream that an interrupt ends. No job outlives the stream."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Coroutine, Sequence
from typing import Any, TypeVar

from .ports import Emit, Event

T = TypeVar("T")


class Interrupted(Exception):
    pass


async def run_jobs(
    jobs: Sequence[Callable[[Emit], Coroutine[Any, Any, T]]], interrupt: asyncio.Event
) -> AsyncGenerator[T | Event]:
    """Yield what the jobs emit and what they return, as it happens."""
    if interrupt.is_set():
        raise Interrupted
    queue: asyncio.Queue[Event | asyncio.Task[Any]] = asyncio.Queue()
    watcher = asyncio.create_task(interrupt.wait())
    tasks: list[asyncio.Task[Any]] = [watcher, *(asyncio.create_task(job(queue.put_nowait)) for job in jobs)]
    for task in tasks:
        task.add_done_callback(queue.put_nowait)
    try:
        running = len(jobs)
        while running:
            item = await queue.get()
            if item is watcher:
                raise Interrupted
            if isinstance(item, asyncio.Task):
                running -= 1
                yield item.result()
            else:
                yield item
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
