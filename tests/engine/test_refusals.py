import random

from tenfold.engine import ModelError, Refused, Result, Text, replay
from tenfold.engine.entries import Compaction
from tests.support.scripted import Script, Tools, advance, calling


async def test_nothing_of_a_refused_turn_outlives_it_in_a_summary_or_a_pinned_result():
    """Questions fail, load things and overflow at random. The model refuses whatever holds one word."""
    summaries = 0
    for seed in range(60):
        pick, log = random.Random(seed).choice, []

        async def read(_, pick=pick):
            return Result((Text(pick(["plain ", "plain ", "poison "]) * 300),), pinned=pick([True, False]))

        def respond(request, pick=pick):
            holds_poison = "poison" in repr(request)
            if not request.tools:
                return "A summary, of poison." if holds_poison else "A summary."
            return Refused("No.") if holds_poison else pick([calling("read"), "Done.", ModelError("Down.")])

        for _ in range(12):
            model, was_refused = Script(respond, context_window=2000), bool(log) and log[-1].refused
            question = pick(["plain", "plain", "poison"])
            await advance(log, question, model, Tools(read=read))
            if was_refused and question == "plain":
                assert "poison" not in repr(model.requests[0])
        summaries += sum(isinstance(entry, Compaction) for entry in log)
    assert summaries > 20


async def test_a_refused_question_can_be_carried_on_and_then_stays():
    model, log = Script(Refused("No."), "Yes.", "Two."), []
    for question in ("First", None, "Second"):
        await advance(log, question, model)
    assert model.requests[-1].messages[0] == "First"
    assert [request for request, _ in replay(log)] == model.requests[1:]


async def test_a_refused_summary_does_not_fail_the_question():
    model, log = Script("long " * 1000, Refused("No."), "Two.", context_window=2000), []
    await advance(log, "First", model)
    await advance(log, "Second", model)
    assert (log[-2].text, model.requests[1].tools) == ("Two.", ())
