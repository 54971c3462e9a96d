"""The limits that a question and all of its subagents share: its tokens, and how many subagents work at once."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass

from tenfold.engine import Budget
from tenfold.engine.state import State


class Allowance:
    def __init__(self, tokens: int, at_once: int) -> None:
        self.tokens = tokens
        # Each depth has its own semaphore, or parents could hold every place while they wait for their children.
        self.at_depth = defaultdict[int, asyncio.Semaphore](lambda: asyncio.Semaphore(at_once))


@dataclass(frozen=True, slots=True, kw_only=True)
class SharedBudget(Budget):
    allowance: Allowance

    def spent(self, state: State, seconds: float) -> str | None:
        return Budget.spent(self, state, seconds) or ("token" if self.allowance.tokens <= 0 else None)
