"""Following Grep's next calls reaches every hit once, in every mode and across every kind of mount."""

import random
import re
from collections import Counter

import pytest

from tenfold import Tenfold
from tenfold.demo.shop import build_demo
from tenfold.tree.search import Search
from tests.support.provider import Response
from tests.support.results import NEXT, all_lines, ok

SOURCE = '[sources.texts]\npath = "texts"\n'
WORDS = ("zebra", "zebra quokka", "quokka wombat zebra", "nothing", "at all", "here")
TABLES = """CREATE TABLE notes (id int PRIMARY KEY, title text, body text);
    CREATE TABLE tags (id int PRIMARY KEY, body text);
    CREATE VIEW log AS SELECT body AS line FROM tags ORDER BY id;"""


def sections(texts):
    """Each is long enough to be a passage of its own, and has its words on its second line."""
    return "".join(f"# Part\n{text}\n{'padding ' * 130}\n\n" for text in texts)


def sync(app):
    assert not any(each.error for each in app._runtime.knowledge.sync((), lambda _: None, full=False))


@pytest.fixture
def scattered(new_database, open_app, kind, tmp_path):
    """Put words at random in tables, synced documents and the workspace. It gives an app and the lines of each path."""

    async def create(seeded):
        def some(most):
            return seeded.choices(WORDS, k=seeded.randint(1, most))

        texts = {f"/notes/{id}/{name}": "\n".join(some(3)) for id in range(30) for name in ("title", "body")}
        texts |= {f"/tags/{id}/body": some(1)[0] for id in range(70)}
        script = TABLES
        for table, ids in (("notes", 30), ("tags", 70)):
            for id in range(ids):
                values = "', '".join(text for path, text in texts.items() if path.startswith(f"/{table}/{id}/"))
                script += f"INSERT INTO {table} VALUES ({id}, '{values}');"
        texts["/log/_rows.tsv"] = "\n".join(texts[f"/tags/{id}/body"] for id in range(70))  # it has no key
        for root, folder in (("/docs/texts", "texts"), ("/workspace", "files")):
            for number in range(seeded.randint(12, 30)):
                (file := tmp_path / folder / f"{number % 3}/{number}.md").parent.mkdir(parents=True, exist_ok=True)
                file.write_text(text := sections(some(seeded.choice([1, 2, 12, 40]))))
                texts[f"{root}/{number % 3}/{number}.md"] = text
        limits = f"[limits]\nresult_tokens = {seeded.choice([800, 10_000])}"
        app = await open_app(new_database(kind, script).url, SOURCE + limits)
        sync(app)
        return app, {path: text.splitlines() for path, text in texts.items()}

    return create


def hits_in(texts):
    return [(path, at) for path, lines in texts.items() for at, line in enumerate(lines, 1) if "zebra" in line]


async def places(app, **arguments):
    """The path and the first line number of each result."""
    found = [re.match(r"(/[^:]+?)[:-](\d+)", line).groups() for line in await all_lines(app, "Grep", **arguments)]
    return sorted((path, int(number)) for path, number in found)


@pytest.mark.parametrize("seed", range(2))
async def test_every_hit_is_reached_once_in_every_mode(scattered, seed):
    app, texts = await scattered(random.Random(seed))
    hits = sorted(hits_in(texts))
    assert await places(app, pattern="zebra") == hits
    near = {(path, at + step) for path, at in hits for step in (-1, 0, 1) if not (step and path.startswith("/log"))}
    assert await places(app, pattern="zebra", context=1) == sorted(
        (path, at) for path, at in near if 0 < at <= len(texts[path])
    )
    assert sorted(await all_lines(app, "Grep", pattern="zebra", mode="files")) == sorted(dict(hits))
    counts = Counter(path if path.endswith(".md") else "/" + path.split("/")[1] for path, _ in hits)
    assert sorted(await all_lines(app, "Grep", pattern="zebra", mode="count")) == sorted(
        f"{group}: {times}" for group, times in counts.items()
    )

    def unit(path, at):
        """What is ranked as one: a synced passage, twenty lines of another file, or a row."""
        if path.endswith(".md"):
            return path, (at - 1) // 4 if path.startswith("/docs") else at // 20
        return (path, at) if path.startswith("/log") else path.rpartition("/")[0]

    for top in ("/", "/docs", *(f"/{root}/{number}" for root in ("workspace", "docs/texts") for number in range(3))):
        ranked = await places(app, pattern="wombat zebra quokka", mode="ranked", path=top)
        expected = {unit(path, at) for path, at in hits if path.startswith(top)}
        assert Counter(unit(*each) for each in ranked) == Counter(expected), top


async def test_a_search_that_keeps_running_out_of_time_reaches_every_hit_once(scattered, monkeypatch):
    def at_random(search):
        search.deadline *= seeded.random() > 0.03
        return not search.deadline

    app, texts = await scattered(seeded := random.Random(5))
    monkeypatch.setattr(Search, "out_of_time", at_random)
    monkeypatch.setenv("PATH", "")  # so that no clock but this one counts, as ripgrep's would
    assert await places(app, pattern="zebra") == sorted(hits_in(texts))
    assert sorted(await all_lines(app, "Grep", pattern="zebra", mode="files")) == sorted(dict(hits_in(texts)))


async def test_ranking_by_meaning_too_reaches_every_passage_with_the_word_once(agent, provider, tmp_path):
    def embed(body):
        vectors = ([random.Random(text).random(), 0.5] for text in body["input"])
        data = [{"object": "embedding", "index": index, "embedding": each} for index, each in enumerate(vectors)]
        return Response(whole={"object": "list", "model": "m", "data": data})

    provider.respond = embed
    (tmp_path / "texts").mkdir()
    for number in range(110):
        (tmp_path / f"texts/{number}.md").write_text(sections(f"zebra {number} {part}" for part in range(3)))
    sync(app := await agent(SOURCE + '[knowledge]\nembedder = "openai:m"'))
    assert await places(app, pattern="zebra", mode="ranked") == sorted(
        (f"/docs/texts/{number}.md", line) for number in range(110) for line in (1, 5, 9)
    )


async def test_ranked_pages_go_on_past_a_thousand_hits(app_on):
    rows = ", ".join(f"({id}, 'zebra')" for id in range(1015))
    app = await app_on("sqlite", f"CREATE TABLE t (id int PRIMARY KEY, body text); INSERT INTO t VALUES {rows}")
    assert len(await all_lines(app, "Grep", pattern="zebra", mode="ranked", cursor="rank:990")) == 25


async def test_the_demos_tickets_are_reached_behind_a_file_with_two_passages(tmp_path):
    async with Tenfold(build_demo(tmp_path / "shop")) as app:
        assert NEXT.search(await ok(app, "Grep", pattern="order", mode="ranked"))
        ranked = [path for path, _ in await places(app, pattern="order", mode="ranked")]
        tickets = await all_lines(app, "Grep", pattern=r"\border", mode="files", path="/tickets", glob="{subject,body}")
        assert {path.rpartition("/")[0] for path in tickets} <= {path.rpartition("/")[0] for path in ranked}
        assert len(tickets) > 50
