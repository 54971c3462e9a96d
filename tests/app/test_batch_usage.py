"""The tokens of a web batch are in no log, and still count towards the session that asked for it."""

from tenfold.engine import Reply, Usage
from tests.support.research import SCHEMA, calling, company_web, extractor
from tests.support.scripted import Script

OWN, WITH_BATCH = Usage(120, 12), Usage(420, 42)  # Each of the three queries takes Usage(100, 10).


def researcher(request):
    if len(request.tools) == 1:
        return extractor(request)
    if len(request.messages) == 1:
        return calling("WebSearch", {"input_path": "/workspace/q.txt", "output_schema": SCHEMA})
    return Reply("Done.", usage=Usage(20, 2))


async def session_with_queries(agent, files, config):
    (files / "q.txt").write_text("company 1\ncompany 2\ncompany 3")
    app = await agent(config, model=Script(researcher))
    return app, app.session()


async def test_a_batch_is_in_the_total_of_its_own_question_only(agent, site, files):
    _, session = await session_with_queries(agent, files, company_web(site))
    first, second = await session.ask("Who founded them?"), await session.ask("Thanks.")
    assert (first.usage, first.total_usage) == (OWN, WITH_BATCH)
    assert second.usage == second.total_usage == Usage(20, 2)
    assert await session.usage() == WITH_BATCH + second.usage


async def test_a_batch_that_ran_on_approval_is_in_the_total(agent, site, files):
    app, session = await session_with_queries(agent, files, company_web(site) + "batch_approval = 2")
    waiting = await session.ask("Who founded them?")
    assert (waiting.status, waiting.total_usage) == ("waiting", Usage(100, 10))
    assert "3 found" in (await app.runs.approve(waiting.runs[0])).result
    assert await session.usage() == Usage(400, 40), "it is counted even if the question is never carried on"
    answer = await app.session(id=session.id).ask()
    assert (answer.status, answer.usage, answer.total_usage) == ("done", OWN, WITH_BATCH)
    assert await session.usage() == WITH_BATCH
