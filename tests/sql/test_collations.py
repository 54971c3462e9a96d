"""A SQLite file whose application has a collation of its own, and has sorted its indexes by it."""

import random
import sqlite3
from contextlib import closing

import pytest

from tests.support.results import listed, ok, refused, rows_of

SCHEMA = """
CREATE TABLE people (id integer PRIMARY KEY, name text COLLATE LOCALIZED, city text, team text COLLATE "Localized");
CREATE INDEX by_name ON people (name);
CREATE INDEX by_city ON people (city COLLATE LOCALIZED) WHERE id > 10;
CREATE INDEX by_team ON people (team, id);
CREATE TABLE tags (tag text COLLATE LOCALIZED PRIMARY KEY, n integer);
CREATE TABLE codes (code text COLLATE LOCALIZED PRIMARY KEY, n integer) WITHOUT ROWID;
CREATE INDEX by_n ON codes (n);
CREATE VIEW early AS SELECT id, name FROM people WHERE name < 'c' AND city COLLATE LOCALIZED > 'b';
CREATE VIEW tag_view AS SELECT * FROM tags;
CREATE VIEW some_codes AS SELECT code FROM codes WHERE code > 'c';
"""
QUERIES = [
    "SELECT id, name FROM people ORDER BY name, id",
    "SELECT id FROM people WHERE name = '{}' ORDER BY id",
    "SELECT id FROM people WHERE name > '{}' ORDER BY id",
    "SELECT id FROM people WHERE city = '{}' COLLATE LOCALIZED AND id > 10 ORDER BY id",
    "SELECT name, count(*) FROM people GROUP BY name ORDER BY 1",
    "SELECT min(name), max(name), count(DISTINCT name) FROM people",
    "SELECT p.id, t.n FROM people p JOIN tags t ON t.tag = p.name ORDER BY 1",
    "SELECT p.id, c.n FROM people p JOIN codes c ON c.code = p.name ORDER BY 1",
    "SELECT n FROM codes WHERE code = '{}'",
    "SELECT code FROM codes WHERE n = 5",
    "SELECT n FROM tags WHERE tag = '{}'",
    "SELECT n FROM tag_view WHERE tag = '{}'",
    "SELECT code FROM codes WHERE code >= '{}' ORDER BY code",
    "SELECT id FROM people WHERE city IN (SELECT tag FROM tags) ORDER BY id",
    "SELECT id FROM people WHERE name IN (SELECT tag FROM tags WHERE n > 5) ORDER BY id",
    "SELECT * FROM early ORDER BY id",
    "SELECT * FROM some_codes ORDER BY 1",
]
WORDS = sorted({"".join(random.Random(seed).choices("abcdeABé", k=2)) for seed in range(60)})


def build(file, collation):
    seeded = random.Random(1)
    with closing(sqlite3.connect(file)) as connection, connection:
        connection.create_collation("LOCALIZED", collation)
        connection.executescript(SCHEMA)
        people = [(n, seeded.choice(WORDS), seeded.choice(WORDS), seeded.choice("abc")) for n in range(90)]
        connection.executemany("INSERT INTO people VALUES (?, ?, ?, ?)", people)
        for table in ("tags", "codes"):
            connection.executemany(f"INSERT INTO {table} VALUES (?, ?)", zip(WORDS, range(len(WORDS)), strict=True))
    return file


def exactly(left, right):
    return (left > right) - (left < right)


def backwards(left, right):
    return exactly(right, left)


@pytest.fixture
def file(tmp_path):
    return build(tmp_path / "app.db", backwards)


async def test_rows_are_listed_read_and_searched_with_a_notice(file, open_app):
    app = await open_app(file)
    for table in ("tags", "codes"):
        assert await listed(app, f"/{table}", limit=7) == [f"/{table}/_schema.md", *(f"/{table}/{w}" for w in WORDS)]
        assert [await ok(app, "Read", path=f"/{table}/{word}/n") for word in WORDS] == [*map(str, range(len(WORDS)))]
        assert f"/{table}/{WORDS[3]}/" in await ok(app, "Grep", pattern=WORDS[3], path=f"/{table}")
    assert "name: " in await ok(app, "Read", path="/people/1")
    for text in (
        await ok(app, "List", path="/people"),
        await ok(app, "Read", path="/people/_schema.md"),
        await ok(app, "QueryData", sql="SELECT id FROM people ORDER BY name"),
        await ok(app, "QueryData", sql="SELECT * FROM early"),
    ):
        assert "LOCALIZED is the application's own" in text
    assert await ok(app, "QueryData", sql="SELECT max(id) AS n FROM people") == "n\n89"


@pytest.mark.parametrize("config", ["", "shared = ['*']\nscope = { people = \"team = 'b'\" }"])
async def test_queries_give_the_rows_of_a_copy_whose_indexes_are_in_the_stand_ins_order(
    file, tmp_path, open_app, config
):
    app, seeded = await open_app(file, config), random.Random(2)
    with closing(sqlite3.connect(build(tmp_path / "copy.db", exactly))) as copy:
        copy.create_collation("LOCALIZED", exactly)
        copy.execute("DELETE FROM people WHERE team <> 'b'" if config else "SELECT 1")
        for query in QUERIES * 4:
            sql = query.format(seeded.choice(WORDS))
            expected = [tuple(map(str, row)) for row in copy.execute(sql)]
            assert rows_of(await ok(app, "QueryData", sql=sql))[1:] == expected, sql


async def test_a_search_in_a_misordered_index_is_refused_rather_than_wrong(file, open_app):
    sql = f"SELECT '{WORDS[0]}' IN (SELECT name FROM people)"
    assert "could miss rows" in await refused(await open_app(file), "QueryData", sql=sql)


async def test_an_index_that_the_application_adds_later_is_not_searched(file, open_app):
    app = await open_app(file)
    sql = "SELECT count(*) FROM people WHERE city > 'c' COLLATE LOCALIZED"
    before = await ok(app, "QueryData", sql=sql)
    with closing(sqlite3.connect(file)) as connection:
        connection.create_collation("LOCALIZED", backwards)
        connection.execute("CREATE INDEX later ON people (city COLLATE LOCALIZED)")
    assert await ok(app, "QueryData", sql=sql) == before
