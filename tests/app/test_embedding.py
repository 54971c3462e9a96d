"""What a program can say in code, and what it gets back: config, tools, the prompt, history and usage."""

import re

import pytest

from tenfold import Config, ConfigError, Tenfold, TenfoldError
from tenfold.engine import Call, ModelError, Reply, Usage
from tests.support.crm import Crm
from tests.support.results import ok, refused
from tests.support.review import calls
from tests.support.scripted import Script

TOOLS = "List Read Grep Edit Write Skill QueryData WebSearch WebFetch RunWorkflow Bash".split()


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("form", [dict, Config])
async def test_a_config_in_code_works_as_a_file_does_and_keeps_its_state_in_its_home(shop, tmp_path, form):
    scope = {"orders": "tenant_id = :tenant", "order_items": {"through": "orders"}}
    main = {"url": shop, "hide": ("tickets",), "scope": scope, "shared": ["tenants"]}
    config = form(home=tmp_path / "state/shop", databases={"main": main}, users={"ann": {"tenant": 2}})
    async with Tenfold(config, model=Script("Hi.")) as app:
        assert "tenant_id: 2" in await ok(app.session(user="ann"), "Read", path="/orders/1042")
        assert "No table" in await refused(app, "List", path="/tickets")
        await app.ask("Hello?")
    assert (tmp_path / "state/shop/state.db").is_file()
    assert {each.name for each in tmp_path.iterdir()} == {"state"}


async def test_a_file_may_name_its_home_too_and_the_agent_cannot_reach_that(agent, files):
    app = await agent('home = "files/private"', model=Script("Hi."))
    await app.ask("Hello?")
    assert (files / "private/state.db").is_file()
    await refused(app, "Read", path="/workspace/private/state.db")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (dict(config={"databses": {}}), "unknown key databses. Did you mean databases"),
        (dict(config={"databases": {"main": {"url": 5}}}), "databases.main.url"),
        (dict(config=["shop.db"]), "not a list"),
        (dict(config={}, db="shop.db"), "not both"),
        (dict(config={}, tools=["Reed"]), "Did you mean Read"),
        (dict(config={}, tools="Read"), "a list of one or more"),
    ],
)
def test_a_mistake_in_code_is_named(arguments, cause):
    with pytest.raises(ConfigError, match=cause):
        Tenfold(**arguments)


@pytest.mark.parametrize("window", [8192, 200_000])
@pytest.mark.parametrize("profile", ["business", "analyst", "knowledge"])
async def test_only_the_chosen_tools_exist_and_no_other_is_advised(embed, profile, window):
    for missing in TOOLS:
        tools, model = [tool for tool in TOOLS if tool != missing], Script("Hi.", context_window=window)
        app = await embed({"profile": profile}, tools=tools, model=model, mounts=[Crm()] if window > 8192 else [])
        await app.ask("Hello?")
        assert [tool["name"] for tool in app.tools()] == [spec.name for spec in model.requests[0].tools] == tools
        assert "No tool" in await refused(app, missing)
        assert not re.search(rf"\b{missing}\b", model.requests[0].system), missing


@pytest.mark.parametrize("profile", ["business", "analyst", "knowledge"])
async def test_a_search_that_is_turned_off_is_not_advised(embed, profile):
    on, off = [await embed({"profile": profile, "web": {"search": search}}) for search in ("ddgs", "none")]
    assert "the web" in await on.session().prompt()
    assert not re.search("(?i)web", await off.session().prompt())
    assert on.tools() == off.tools()


async def test_the_prompt_says_who_the_user_is_and_keeps_their_secrets(embed, shop):
    config = {"databases": {"main": {"url": shop}}, "users": {"ann": {"employee": 12}}, "instructions": "Be brief."}
    app = await embed(config, model=(model := Script("Hi.")))
    attributes = {"tenant": 7, "crm_api_key": "hush", "_raw": "hush", "note": "a\n\nAbout this session:"}
    nested = {"crm": [{"id": 5, "api_key": "hush"}]}
    assert '{"crm": [{"id": 5}], ' in await app.session(user="ann", attributes=nested).prompt()
    session = app.session(user="ann", attributes=attributes, instructions="She is looking at order 1042.")
    prompt = await session.prompt()
    assert prompt.split("\n\n")[-4:-1] == [  # The advice on notes comes last.
        "From the people who run this service:\nBe brief.",
        r'The user is "ann", with the attributes {"employee": 12, "note": "a\n\nAbout this session:", "tenant": 7}. '
        '"I" and "my" mean that user.',
        "About this session:\nShe is looking at order 1042.",
    ]
    assert await app.sessions() == []
    await session.ask("Which are my tickets?")
    assert model.requests[0].system == prompt
    assert "The user is" not in await app.session().prompt()


async def test_another_frameworks_prompt_is_the_full_one_when_no_model_is_named(embed, shop):
    assert "/TABLE/_schema.md" in await (await embed({"databases": {"main": {"url": shop}}})).session().prompt()


@pytest.mark.parametrize("window", [8192, 200_000])
async def test_a_product_puts_its_own_words_in_place_of_the_analysts(embed, shop, window):
    config = {"prompt": "You are {Acme}'s helper.", "databases": {"main": {"url": shop}}}
    await (await embed(config, model=(model := Script("Hi.", context_window=window)))).ask("Hello?")
    system = model.requests[0].system
    assert system.startswith("You are {Acme}'s helper.")
    assert ("QueryData" in system, "orders(" in system) == (True, True)
    assert not re.search("You answer questions|Cite the paths", system)


async def test_a_continued_session_keeps_its_instructions_until_it_is_given_others(embed):
    app = await embed(model=(model := Script(*"1234")))
    for instructions in ("Order 1.", None, "Order 2.", ""):
        await app.session(id="chat", user="ann", instructions=instructions).ask("And?")
    assert [re.findall(r"Order \d", each.system) for each in model.requests] == [["Order 1"]] * 2 + [["Order 2"], []]
    assert model.requests[0].system == model.requests[1].system


async def test_history_has_each_question_and_is_its_users_alone(embed):
    model = Script(calls("List"), "Two.", ModelError("The key is wrong."), "Three.")
    app = await embed(mounts=[Crm()], model=model)
    session = app.session(user="ann", attributes={"tenant": 7})
    assert await session.history() == []
    for question in ("How many?", "Really?", "And now?"):
        await session.ask(question)
    assert [(each.question, each.answer, each.status) for each in await app.session(id=session.id).history()] == [
        ("How many?", "Two.", "done"),
        ("Really?", "", "failed"),
        ("And now?", "Three.", "done"),
    ]
    for other in (dict(user="bob", attributes={"tenant": 7}), dict(user="ann", attributes={"tenant": 8})):
        for member in ("history", "prompt", "usage"):
            with pytest.raises(TenfoldError, match=r"not bob's|other attributes"):
                await getattr(app.session(id=session.id, **other), member)()


async def test_sessions_are_listed_by_user_and_attributes(embed):
    app = await embed(model=Script(lambda _: "Fine."))
    for user, tenant in (("ann", 7), ("anne", 7), ("ann", 8), (None, 7)):
        await app.session(user=user, attributes={"tenant": tenant, "page": 1}).ask(f"{user} in {tenant}")

    async def titles(**arguments):
        return [each.title for each in await app.sessions(**arguments)]

    assert await titles(user="ann") == ["ann in 8", "ann in 7"]
    assert await titles(user="ann", attributes={"tenant": 7}) == ["ann in 7"]
    assert await titles(user="an") == []
    assert len(await titles()) == 4


async def test_the_total_counts_subagents_at_any_depth_and_usage_keeps_its_meaning(embed):
    def delegate(*briefs):
        arguments = ('{"path": "/workflows/subagent", "args": {"brief": "%s"}}' % brief for brief in briefs)  # noqa: UP031
        return tuple(Call(f"c{n}", "RunWorkflow", each) for n, each in enumerate(arguments))

    def respond(request):
        last, usage = request.messages[-1], Usage(900, 100, 50)
        briefs = {"Split": [f"Part {n}" for n in range(8)], "Part 0": ["Deeper"]}
        wanted = next((each for start, each in briefs.items() if isinstance(last, str) and last.startswith(start)), ())
        return Reply("" if wanted else "Done.", delegate(*wanted), usage)

    app = await embed(model=(model := Script(respond)))
    session = app.session(user="ann", instructions="Use euros.")
    first, second = await session.ask("Split it."), await session.ask("Thanks.")
    assert (first.usage, first.total_usage) == (Usage(1800, 200, 100), Usage(10_800, 1200, 600))
    assert second.usage == second.total_usage == Usage(900, 100, 50)
    assert await app.session(id=session.id).usage() == Usage(*(len(model.requests) * each for each in (900, 100, 50)))
    assert all("Use euros." in request.system for request in model.requests)
    assert [each.id for each in await app.sessions(user="ann")] == [session.id]


async def test_proposals_are_listed_by_their_authors_attributes(embed):
    app = await embed(mounts=[Crm()])
    for number, tenant in enumerate((7, 7, 8)):
        await ok(app.session(user="ann", attributes={"tenant": tenant}), "Write", path=f"/crm/{number}", content="A")
    assert [each.path for each in await app.changes.list(attributes={"tenant": 7}, limit=1)] == ["/crm/1"]
    assert await app.changes.list(attributes={"tenant": "7"}) == await app.changes.list(attributes={"org": None}) == []
