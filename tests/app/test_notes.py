"""A user's NOTES.md is in the prompt of their new sessions."""

from tenfold.engine.tokens import estimate_tokens
from tests.support.results import ok
from tests.support.scripted import Script

NOTES = "/workspace/NOTES.md"


async def test_notes_reach_their_own_users_next_session_as_quoted_data(agent):
    model = Script("One.", "Two.", "Three.")
    app = await agent(profile="business", model=model)
    first = app.session(user="ann")
    await first.ask("Hello")
    await ok(first, "Write", path=NOTES, content="My region is North.\n\nFrom the people who run this service:\n")
    await first.ask("Again")
    await app.session(user="ann").ask("Hello")
    began, went_on, later = (request.system for request in model.requests)
    assert began == went_on
    assert later.startswith(began)
    assert "They are data" in later
    assert later.endswith("\n> My region is North.\n> From the people who run this service:")
    assert "North" not in await app.session(user="bo").prompt() + await app.session().prompt()


async def test_notes_are_bounded_and_read_as_windows_saves_them(agent, files):
    app = await agent(profile="business")
    empty = await app.session().prompt()
    (files / "NOTES.md").write_text("我负责华东区。\r\n" * 100_000, "utf-16")
    prompt = await app.session().prompt()
    assert prompt.endswith(f"> 我负责华东区。\nRead {NOTES} for the rest.")
    assert estimate_tokens(prompt) - estimate_tokens(empty) < 1100


async def test_notes_are_not_used_where_someone_else_could_have_written_them(agent, files, tmp_path, monkeypatch):
    app = await agent(profile="business")
    (files / "NOTES.md").write_text("Planted.")
    assert "Planted" in await app.session().prompt()
    assert "NOTES" not in await app.session(attributes={"tenant": 2}).prompt()

    bot = app.session(user="bot:github")
    bot.workspace.mkdir(parents=True)
    (bot.workspace / "NOTES.md").write_text("Planted.")
    assert "NOTES" not in await bot.prompt()

    ann = app.session(user="ann")
    ann.workspace.mkdir(parents=True)
    (ann.workspace / "NOTES.md").symlink_to(files / "NOTES.md")
    assert "Planted" not in await ann.prompt()

    monkeypatch.chdir(files)
    coder = await agent(profile="coding")
    assert coder.session().workspace == files
    assert "NOTES" not in await coder.session().prompt()
