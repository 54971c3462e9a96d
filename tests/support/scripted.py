"""A scripted model, tools and clock, for driving the engine alone."""

import json

from tenfold.engine import Agent, Call, Entry, Reply, Result, Setup, TextDelta, ToolSpec, dumps, loads

SETUP = Setup("scripted", "You are a test.", (ToolSpec("read", "Reads.", {"type": "object"}),))


def calling(*names, **fields):
    return Reply("", tuple(Call(f"id{n}", name, json.dumps({"n": n})) for n, name in enumerate(names)), **fields)


class Script:
    """Each step is a reply, a text to answer with, an exception, or a function of the request."""

    name = "scripted"

    def __init__(self, *steps, context_window=100_000):
        self.steps = list(steps)
        self.context_window = context_window
        self.requests = []

    async def reply(self, request, emit):
        self.requests.append(request)
        step = self.steps[0](request) if callable(self.steps[0]) else self.steps.pop(0)
        if isinstance(step, Exception):
            raise step
        reply = Reply(step) if isinstance(step, str) else step
        if reply.text:
            emit(TextDelta(reply.text))
        return reply


class Tools:
    """A tool is an async function of the arguments. Its name starts with its effect: read, keyed or once."""

    def __init__(self, **functions):
        self.functions = functions
        self.ran = []

    def effect(self, name, arguments):
        return "idempotent" if name.startswith("keyed") else "once" if name.startswith("once") else "none"

    async def run(self, name, arguments, key, emit):
        self.ran.append((name, key))
        outcome = await self.functions[name](arguments) if name in self.functions else f"{name} ok"
        return Result.of(outcome) if isinstance(outcome, str) else outcome


class Clock:
    def __init__(self):
        self.time = 0.0
        self.sleeps = []

    def now(self):
        return self.time

    async def sleep(self, seconds):
        self.sleeps.append(seconds)
        self.time += seconds


async def advance(log, question, model, tools=None, *, interrupt=None, setup=SETUP, **settings):
    """Run a turn, storing entries in `log` by way of JSON. Returns the other events."""
    events = []
    agent = Agent(setup, model, tools or Tools(), **{"clock": Clock(), **settings})
    async for item in agent.advance(list(log), question, interrupt):
        if isinstance(item, Entry):
            log.append(loads(dumps(item)))
        else:
            events.append(item)
    return events
