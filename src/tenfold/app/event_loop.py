"""Keep an app to one event loop at a time. Its connections and locks belong to that loop, and would hang in another."""

import asyncio
import threading

from tenfold.errors import ConfigError


class LoopGuard:
    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self._is_entered = False
        self._moving = threading.Lock()

    def check(self) -> None:
        """Refuse a second event loop. One that has ended hands the app on, so one `asyncio.run` may follow another."""
        if (loop := asyncio.get_running_loop()) is self._loop:
            return
        with self._moving:
            if self._loop and (self._loop.is_running() or (self._is_entered and not self._loop.is_closed())):
                raise ConfigError(
                    "This Tenfold is in use in another event loop. To call it from several threads, as Django and "
                    "Flask do, use the blocking form: Tenfold(config).sync()."
                )
            self._loop = loop

    def enter(self) -> None:
        self.check()
        self._is_entered = True

    def leave(self) -> None:
        self._loop, self._is_entered = None, False
