import asyncio

import pytest

from tenfold.engine import Budget, Call, CallFinished, ModelError, Reply, Retry, Setup, Stopped, Usage, Wait, replay
from tenfold.engine.entries import Returned, Started
from tests.support.scripted import SETUP, Clock, Script, Tools, advance, calling


def results(request, exchange=1):
    return [result.text for result in request.messages[exchange].results]


async def test_reads_run_together_and_effects_one_by_one_in_order():
    together, order = asyncio.Barrier(2), []

    async def read(arguments):
        await together.wait()
        order.append("read")
        return f"read {arguments['n']}"

    async def effect(arguments):
        order.append(f"begin {arguments['n']}")
        await asyncio.sleep(0.01)
        order.append(f"end {arguments['n']}")
        return f"did {arguments['n']}"

    model, log = Script(calling("read", "read", "once", "once", "read", "read"), "Done."), []
    await advance(log, "Go", model, Tools(read=read, once=effect))
    assert order == ["read", "read", "begin 2", "end 2", "begin 3", "end 3", "read", "read"]
    assert results(model.requests[1]) == ["read 0", "read 1", "did 2", "did 3", "read 4", "read 5"]
    assert log[-1] == Stopped("done")


async def test_an_effect_begins_only_after_its_start_is_stored():
    log = []

    async def effect(_):
        return repr(log[-1])

    model = Script(calling("once"), "Done.")
    await advance(log, "Go", model, Tools(once=effect))
    assert results(model.requests[1]) == [repr(Started(0))]


async def test_a_tool_that_raises_gives_an_error_result():
    async def broken(_):
        raise KeyError("boom")

    model = Script(calling("read"), "Sorry.")
    events = await advance([], "Go", model, Tools(read=broken))
    [finished] = [event for event in events if isinstance(event, CallFinished)]
    assert finished.result.is_error
    assert "boom" in results(model.requests[1])[0]


@pytest.mark.parametrize("arguments", ['{"sql": "SELECT', "", "[1]", '{"n": NaN}', '{"n": 1e999}', "[" * 100_000])
async def test_broken_arguments_are_never_run_and_never_sent_back(arguments):
    model, tools = Script(Reply("", (Call("a", "once", arguments),)), "Sorry."), Tools()
    await advance([], "Go", model, tools)
    exchange = model.requests[1].messages[1]
    assert (tools.ran, exchange.reply.calls[0].arguments, exchange.results[0].is_error) == ([], "{}", True)


async def test_reused_call_ids_are_paired_within_their_turn():
    twice = Reply("", (Call("same", "a", "{}"), Call("same", "b", "{}")))
    model = Script(twice, Reply("", (Call("same", "c", "{}"), Call("", "d", "{}"))), "Done.")
    await advance([], "Go", model)
    request = model.requests[-1]
    assert (results(request, 1), results(request, 2)) == (["a ok", "b ok"], ["c ok", "d ok"])
    assert len({call.id for exchange in request.messages[1:] for call in exchange.reply.calls}) == 4


async def interrupted_during(name):
    """A log in which the second of three calls was running when the interrupt came."""
    interrupt, log, cancelled = asyncio.Event(), [], []

    async def slow(_):
        interrupt.set()
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.append(name)

    await advance(log, "Go", Script(calling("once_a", name, "once_c")), Tools(**{name: slow}), interrupt=interrupt)
    assert (log[-1], cancelled) == (Stopped("interrupted"), [name])
    return log


@pytest.mark.parametrize(("name", "second"), [("read", "read ok"), ("keyed", "keyed ok"), ("once", "Outcome unknown")])
async def test_after_an_interrupt_only_what_is_safe_runs_again(name, second):
    model, tools = Script("Done."), Tools()
    await advance(await interrupted_during(name), None, model, tools)
    first, middle, last = results(model.requests[0])
    assert (first, last) == ("once_a ok", "once_c ok")
    assert middle.startswith(second)
    assert tools.ran == [*([] if name == "once" else [(name, "2.1")]), ("once_c", "2.2")]


async def test_a_new_question_closes_each_open_call_with_one_result():
    log, model, tools = await interrupted_during("once"), Script("Fine."), Tools()
    await advance(log, "Never mind", model, tools)
    assert [text[:15] for text in results(model.requests[0])] == ["once_a ok", "Outcome unknown", "This call was n"]
    assert sorted(entry.call for entry in log if isinstance(entry, Returned)) == [0, 1, 2]
    assert (tools.ran, model.requests[0].messages[-1]) == ([], "Never mind")


async def test_a_waiting_call_holds_those_behind_it_and_is_asked_again_with_its_key():
    answers = [Wait("Ann must approve."), Wait("Still."), "approved"]

    async def gated(_):
        return answers.pop(0)

    model, tools, log = Script(calling("once_gated", "once_after"), "Done."), Tools(once_gated=gated), []
    await advance(log, "Go", model, tools)
    assert log[-1] == Stopped("waiting", "Ann must approve.")
    await advance(log, None, model, tools)
    await advance(log, None, model, tools)
    assert tools.ran == [("once_gated", "2.0")] * 3 + [("once_after", "2.1")]
    assert results(model.requests[1]) == ["approved", "once_after ok"]


@pytest.mark.parametrize(("budget", "steps"), [(Budget(steps=3), 3), (Budget(tokens=250), 4), (Budget(seconds=15), 3)])
async def test_a_spent_budget_ends_in_an_answer_with_the_tools_still_defined(budget, steps):
    clock, log = Clock(), []

    def tireless(request):
        clock.time += 10
        return calling("read", usage=Usage(90, 10)) if request.allow_calls else "So far, this."

    model = Script(tireless)
    await advance(log, "Go", model, budget=budget, clock=clock)
    assert [request.allow_calls for request in model.requests] == [True] * (steps - 1) + [False]
    assert model.requests[-1].tools == SETUP.tools
    assert log[-2:] == [Reply("So far, this."), Stopped("over_budget")]
    await advance(log, "Go on", model, budget=budget, clock=clock)
    assert len(model.requests) == 2 * steps


async def test_calls_on_the_last_step_are_not_run():
    log, tools = [], Tools()
    await advance(log, "Go", Script(calling("once")), tools, budget=Budget(steps=1))
    assert (tools.ran, log[-1]) == ([], Stopped("over_budget"))


async def test_an_answer_cut_by_length_is_not_done():
    await advance(log := [], "Go", Script(Reply("The total is", truncated=True)))
    assert log[-1] == Stopped("over_budget")


async def test_transient_failures_are_retried_after_the_time_asked_for():
    model = Script(
        ModelError("busy", transient=True, retry_after=7), ModelError("oops", transient=True), Reply(""), "Hi."
    )
    clock, log = Clock(), []
    events = await advance(log, "Go", model, clock=clock)
    assert clock.sleeps[0] == 7
    assert 1 <= clock.sleeps[1] <= 2
    assert [event.reason for event in events if isinstance(event, Retry)][:2] == ["busy", "oops"]
    assert log[2:] == [Reply("Hi."), Stopped("done")]


@pytest.mark.parametrize(
    ("error", "attempts"),
    [
        (ModelError("no"), 1),
        (ModelError("no", transient=True), 6),
        (ModelError("no", transient=True, retry_after=3600), 1),
    ],
)
async def test_a_failed_turn_can_be_carried_on(error, attempts):
    model, log = Script(lambda _: error), []
    await advance(log, "Go", model)
    assert (log[-1], len(model.requests)) == (Stopped("failed", "no"), attempts)
    await advance(log, None, Script("Now."))
    assert log[-2:] == [Reply("Now."), Stopped("done")]


async def test_a_finished_log_is_left_alone():
    await advance(log := [], "Go", Script("Done."))
    before = list(log)
    await advance(log, None, Script())
    assert log == before


async def test_requests_only_grow_and_replay_rebuilds_each():
    model, log = Script(calling("read", "once"), "One.", calling("read"), "Two."), []
    await advance(log, "First", model)
    await advance(log, "Second", model)
    assert [request for request, _ in replay(log)] == model.requests
    for earlier, later in zip(model.requests, model.requests[1:], strict=False):
        assert later.messages[: len(earlier.messages)] == earlier.messages
    assert sum(isinstance(entry, Setup) for entry in log) == 1


async def test_opaque_fields_go_back_to_their_own_model_only():
    model, log = Script(Reply("One.", opaque="secret"), "Two.", "Three."), []
    await advance(log, "First", model)
    await advance(log, "Second", model)
    await advance(log, "Third", model, setup=Setup("another", SETUP.system, SETUP.tools))
    assert [request.messages[1].reply.opaque for request in model.requests[1:]] == ["secret", ""]
