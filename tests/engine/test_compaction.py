import pytest

from tenfold.engine import ContextOverflow, Exchange, Reply, Result, Stopped, Text, replay
from tenfold.engine.entries import Compaction
from tenfold.engine.state import message_tokens
from tests.support.scripted import Script, Tools, advance, calling


async def bulky(_):
    return "word " * 150


async def skill(_):
    return Result((Text("Always bow."),), pinned=True)


def worker(steps, summary="What happened.", refuse_over=None):
    """Loads a skill, makes bulky calls, then answers. A request with no tools asks for a summary."""
    script = [calling("skill"), *[calling("read", "read")] * steps, "Done."]

    def reply(request):
        if refuse_over and sum(map(message_tokens, request.messages)) > refuse_over:
            return ContextOverflow("too long")
        return script.pop(0) if request.tools else Reply(summary)

    return reply


@pytest.mark.parametrize("window", range(1500, 6000, 450))
async def test_at_any_point_it_keeps_pairs_skills_and_the_question(window):
    model, log = Script(worker(15), context_window=window), []
    await advance(log, "The question?", model, Tools(read=bulky, skill=skill))
    assert log[-1] == Stopped("done")
    assert any(isinstance(entry, Compaction) for entry in log)
    for request in model.requests:
        assert sum(map(message_tokens, request.messages)) < window
        exchanges = [message for message in request.messages if isinstance(message, Exchange)]
        assert not any(result.is_error for exchange in exchanges for result in exchange.results)
    opening = model.requests[-1].messages[0]
    assert [opening.count(text) for text in ("What happened.", "Always bow.", "The question?")] == [1, 1, 1]
    assert [request for request, _ in replay(log)] == [request for request in model.requests if request.tools]


async def test_an_empty_summary_is_not_stored():
    await advance(log := [], "Go", Script(worker(6, " "), context_window=2000), Tools(read=bulky))
    assert not any(isinstance(entry, Compaction) for entry in log)
    assert log[-1] == Stopped("done")


async def test_an_overflow_is_compacted_though_the_window_was_said_to_be_large():
    await advance(log := [], "Go", Script(worker(20, refuse_over=2000)), Tools(read=bulky))
    assert log[-2:] == [Reply("Done."), Stopped("done")]


async def test_a_question_that_cannot_fit_fails_and_the_session_goes_on():
    model, log = Script(worker(0, refuse_over=2000)), []
    await advance(log, "word " * 5000, model)
    assert log[-1].status == "failed"
    assert "does not fit" in log[-1].reason
    await advance(log, "A short one", model)
    assert log[-1] == Stopped("done")


async def test_skills_that_would_fill_the_context_are_not_all_kept():
    async def large(_):
        return Result((Text(f"Skill {next(numbers)}. " + "word " * 250),), pinned=True)

    numbers, log = iter(range(9)), []
    script = [*[calling("large")] * 9, *[calling("read")] * 25, "Done."]
    model = Script(lambda request: script.pop(0) if request.tools else "So far.", context_window=4000)
    await advance(log, "Go", model, Tools(large=large))
    summaries = [entry.text for entry in log if isinstance(entry, Compaction)]
    assert 0 < len(summaries) < 4
    assert "Load it again" in summaries[-1]
    assert ("Skill 0." in summaries[-1], "still in force" in summaries[-1]) == (False, True)
