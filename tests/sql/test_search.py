"""Grep means the same on Postgres, SQLite and files, and says what it did not cover."""

import asyncio
import random
import re
import tracemalloc
from itertools import pairwise

import pytest

from tests.support.results import NO_MATCHES, all_lines, ok, pages, refused

TEXTS = [
    "没有权限查看",
    "50% off",
    "500 off",
    "a_b",
    "axb",
    "I write C++",
    "I write CCC",
    "foo bar",
    "food",
    "ÉCOLE Привет",
    "first\r\nsecond (draft\nthird",
    "back\\slash it's",
    "tel １３８-0000",
    "Mu\u0308ller",
    '{"city": "\\u4e0a\\u6d77"}',
    "İstanbul",
]
HITS = {
    "权限": [0],
    "50%": [1],
    "a_b": [3],
    "C++": [5],
    r"\bfoo\b": [7],
    "école": [9],
    "müller": [13],
    "上海": [14],
    '上海?"': [14],
    r"\p{Han}{6}": [0],
    "ПРИВЕТ": [9],
    "(draft": [10],
    "^first$": [10],
    "^third": [10],
    r"back\\slash it's": [11],
    "food|axb": [4, 8],
    r"\d{3}-\d{4}": [12],
    "[[:digit:]]{3} off": [2],
    "foo(?!d)": [7],
    r"(C)\1\1": [6],
}


def loaded(texts):
    rows = ", ".join("({}, '{}')".format(n, text.replace("'", "''")) for n, text in enumerate(texts))
    return f"CREATE TABLE t (id integer PRIMARY KEY, body text); INSERT INTO t VALUES {rows}"


async def rows_found(app, pattern, path, **arguments):
    paths = await all_lines(app, "Grep", pattern=pattern, path=path, glob="body", mode="files", **arguments)
    return sorted(int(each.split("/")[2]) for each in paths)


@pytest.mark.parametrize("place", ["postgres", "sqlite", "files"])
async def test_a_pattern_means_the_same_everywhere(app_on, tmp_path, place):
    app = await app_on("sqlite" if place == "files" else place, loaded(TEXTS))
    for n, text in enumerate(TEXTS):
        (tmp_path / f"files/{n}").mkdir(parents=True)
        (tmp_path / f"files/{n}/body").write_bytes(text.encode())
    path = "/workspace" if place == "files" else "/t"
    assert {pattern: await rows_found(app, pattern, path) for pattern in HITS} == HITS
    assert await rows_found(app, "istanbul", path) == await rows_found(app, "^is.anbul", path) == [15]
    assert await rows_found(app, "FOO", path, ignore_case=False) == []
    for pattern in ("C++", "(draft"):
        assert "searched as plain text" in await ok(app, "Grep", pattern=pattern, path=path)


async def test_random_patterns_find_what_python_finds(app_on, kind):
    seeded = random.Random(7)
    texts = ["".join(seeded.choices("abAB12 éÉ权%_\\.-\n", k=seeded.randint(1, 12))) for _ in range(150)]
    app = await app_on(kind, loaded(texts))
    atoms = [
        *"abB1 é权%_.-",
        r"\\",
        r"\.",
        r"\d",
        r"\w",
        r"\s",
        r"\W",
        "[a-b]",
        "[^a]",
        "[é1]",
        "(ab|1)",
        "(a|)",
        "(?i:b)",
    ]
    for _ in range(250):
        parts = [
            seeded.choice(atoms) + seeded.choice(["", "", "", "*", "+", "?", "{2}"])
            for _ in range(seeded.randint(1, 4))
        ]
        parts.insert(
            seeded.randint(0, len(parts)), seeded.choice(["", "", "", "^", "$", r"\b", "|", "(?=a)", "(?<!b)"])
        )
        pattern, fold = "".join(parts), seeded.random() < 0.7
        search = re.compile(pattern, re.IGNORECASE if fold else 0).search
        expected = [n for n, text in enumerate(texts) if any(map(search, text.removesuffix("\n").split("\n")))]
        assert await rows_found(app, pattern, "/t", ignore_case=fold) == expected, pattern


async def test_one_call_covers_schemas_tables_and_views_and_names_what_it_skips(app_on, kind):
    binary = "bytea" if kind == "postgres" else "blob"
    app = await app_on(
        kind,
        f"CREATE TABLE orders (id integer PRIMARY KEY, refund_code bigint, scan {binary});"
        "CREATE TABLE tickets (id integer PRIMARY KEY, body text); CREATE VIEW all_open AS SELECT body FROM tickets;"
        "INSERT INTO orders VALUES (1, 900123456, NULL);"
        "INSERT INTO tickets VALUES (88, 'a\nb\nasked for a refund twice')",
    )
    assert (await ok(app, "Grep", pattern="refund")).lower().split("\n") == [
        "/orders/_schema.md:8: - refund_code bigint",
        "/tickets/88/body:3: asked for a refund twice",
        "/all_open/_rows.tsv:1: body: asked for a refund twice",
        "[not searched (binary): /orders/*/scan]",
    ]
    assert (await ok(app, "Grep", pattern="900123456")).startswith("/orders/1/refund_code:1: 900123456")
    assert await ok(app, "Grep", pattern="nowhere", path="/tickets") == NO_MATCHES
    assert await all_lines(app, "Grep", pattern="refund", glob="*.md", mode="files") == ["/orders/_schema.md"]
    assert await all_lines(app, "Grep", pattern="refund", glob="tick*", mode="files") == ["/tickets/88/body"]
    around = "/tickets/88/body-1- a\n/tickets/88/body:2: b\n/tickets/88/body-3- asked for a refund twice"
    for path in ("/tickets", "/tickets/88", "/tickets/88/body"):
        assert await ok(app, "Grep", pattern="^b$", path=path, context=1) == around


async def test_postgres_types_are_searched_as_they_are_shown(app_on):
    app = await app_on(
        "postgres",
        "CREATE TABLE t (id int PRIMARY KEY, at timestamp, u uuid, j jsonb, tags text[], ip inet, n numeric);"
        "INSERT INTO t VALUES (1, '2024-03-10 02:30', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11',"
        """'{"k": "deep"}', '{red,blue}', '10.0.0.7', 12.50)""",
    )
    for pattern, field in {
        "2024-03": "at",
        "A0EEBC": "u",
        "deep": "j",
        "blue": "tags",
        r"0\.7$": "ip",
        r"2\.50": "n",
    }.items():
        assert await ok(app, "Grep", pattern=pattern, mode="files") == f"/t/1/{field}"


async def test_a_server_in_another_encoding_is_searched(postgres, open_app):
    app = await open_app(postgres.create(loaded(["ÉCOLE", "x"]), "ENCODING 'LATIN1' TEMPLATE template0"))
    assert await rows_found(app, "école|权限", "/t") == [0]


async def test_a_trigram_index_changes_no_result(app_on):
    app = await app_on(
        "postgres", f"{loaded(TEXTS)}; CREATE EXTENSION pg_trgm; CREATE INDEX grams ON t USING gin (body gin_trgm_ops)"
    )
    assert {pattern: await rows_found(app, pattern, "/t") for pattern in HITS} == HITS


async def test_pages_hold_every_hit_once(app_on, kind):
    rows = ", ".join(f"({n}, 'hit\nmiss\nhit', 'hit')" for n in range(130))
    script = ";".join(
        f"CREATE TABLE {t} (id integer PRIMARY KEY, hit_a text, b text); INSERT INTO {t} VALUES {rows}" for t in "xy"
    )
    app = await app_on(kind, script, "[limits]\nresult_tokens = 500")
    fields = [f"/{t}/{n}/{field}" for t in "xy" for n in range(130) for field in ("hit_a", "b")]
    lines = [f"{field}:{line}: hit" for field in fields for line in ((1, 3) if field.endswith("a") else (1,))]
    assert (await all_lines(app, "Grep", budget=500, pattern="hit"))[2:] == lines
    assert (await all_lines(app, "Grep", budget=500, pattern="hit", mode="files"))[2:] == fields
    assert await ok(app, "Grep", pattern="^hit", mode="count") == "/x: 390\n/y: 390"


async def test_out_of_time_it_says_where_it_stopped_and_goes_on_from_there(app_on, kind, monkeypatch):
    monkeypatch.setattr("tenfold.sql.search.STRETCH", 9)
    monkeypatch.setattr("tenfold.tree.search.Search.out_of_time", lambda _: True)
    texts = ["needle" if n % 17 == 0 else "hay" for n in range(60)]
    app = await app_on(
        kind, f"{loaded(texts)}; CREATE TABLE u (id integer PRIMARY KEY, body text); INSERT INTO u VALUES (1, 'needle')"
    )
    found = await pages(app, "Grep", pattern="needle")
    stops = [notice.partition(";")[0].removeprefix("[Out of time at ") for _, notice in found]
    assert {"/t/_schema.md:end", "/t/0:end", "/t/10:end"} <= set(stops)
    hits = [body for body, _ in found if body.startswith("/")]
    assert hits == [*(f"/t/{n}/body:1: needle" for n in (0, 17, 34, 51)), "/u/1/body:1: needle"]


@pytest.mark.parametrize(("type", "bits"), [("smallint", 15), ("bigint", 63)])
async def test_stretches_miss_no_row_however_the_keys_lie(app_on, kind, monkeypatch, type, bits):
    monkeypatch.setattr("tenfold.sql.search.STRETCH", 9)
    monkeypatch.setattr("tenfold.tree.search.Search.out_of_time", lambda _: True)
    runs = range(-(2**bits), 12 - 2**bits), range(-9000, -90, 300), range(-20, 20, 2), range(2**bits - 14, 2**bits)
    keys = [key for run in runs for key in run]
    table = f"CREATE TABLE t (id {type if kind == 'postgres' else 'integer'} PRIMARY KEY, body text)"
    app = await app_on(kind, f"{table}; INSERT INTO t (id) VALUES {', '.join(f'({key})' for key in keys)}")
    found = await pages(app, "Grep", pattern="needle")
    stops = [keys.index(int(key)) for _, notice in found for key in re.findall(r"at /t/(-?\d+):end", notice)]
    assert all(0 < after - before <= 10 for before, after in pairwise([-1, *stops]))
    assert len(keys) - 11 <= stops[-1]
    assert len(stops) < 12
    assert await all_lines(app, "Grep", pattern="^-?[0-9]+$") == [f"/t/{key}/id:1: {key}" for key in keys]


async def test_a_view_that_fails_is_skipped_with_its_reason(app_on):
    app = await app_on("postgres", f"{loaded(['needle'])}; CREATE VIEW bad AS SELECT (1 / id)::text AS x FROM t")
    assert await ok(app, "Grep", pattern="needle") == (
        "/t/0/body:1: needle\n[Not searched (in part or whole: division by zero): /bad]"
    )


async def test_a_hit_in_a_long_line_is_a_snippet(app_on, kind):
    app = await app_on(kind, loaded(["x" * 100_000 + "needle" + "y" * 100_000]))
    assert re.fullmatch(
        r"/t/0/body:1: …x+needley+… \[at column 99935\]", text := await ok(app, "Grep", pattern="needle")
    )
    assert len(text) < 300


async def test_patterns_that_would_never_end_are_stopped(app_on, kind):
    app = await app_on(kind, loaded(["a" * 3000 + "!"]))
    assert "too slow" in await refused(app, "Grep", pattern=r"^(a|aa)+\1(?!.)")
    assert "plain text" in await ok(app, "Grep", pattern="((a{999}){999}){999}")
    assert "2,000 characters" in await refused(app, "Grep", pattern="a" * 2001)


async def test_a_glob_selects_as_people_write_it_or_says_that_it_selects_nothing(app_on, kind):
    app = await app_on(kind, loaded(["a", "needle"]))
    for glob in ("t/*", "t/1*", "/t", "/t/**", "T", "t/body", "t.body", "BODY", "{body,subject}", "**/body"):
        assert await ok(app, "Grep", pattern="needle", glob=glob) == "/t/1/body:1: needle", glob
    assert await ok(app, "Grep", pattern="needle", glob="t/0*") == NO_MATCHES
    for glob in ("bdy", "body|subject"):
        assert "Nothing was searched" in await refused(app, "Grep", pattern="needle", glob=glob)


async def test_patterns_that_miss_for_a_common_reason_say_so(app_on):
    app = await app_on("sqlite", loaded(["$12.50"]))
    assert "write \\$" in await ok(app, "Grep", pattern="$12.50")
    assert "Only values" in await ok(app, "Grep", pattern="body: x")


async def test_text_after_a_nul_is_found_on_sqlite(app_on):
    app = await app_on("sqlite", f"{loaded(['a'])}; UPDATE t SET body = 'x' || char(0) || ' needle'")
    assert await rows_found(app, "needle", "/t") == [0]


async def test_slow_matching_holds_up_no_other_call_and_ends_in_a_cursor(app_on, kind):
    app = await app_on(kind, loaded(["refund " + "lorem ipsum dolor " * 40] * 10_000), "[limits]\nquery_seconds = 1")
    slow = asyncio.create_task(ok(app, "Grep", pattern=r"(\w+ )+(?=refund)"))
    reads = 0
    while not slow.done():
        reads += await ok(app, "Read", path="/t/1/id") == "1"
    assert "Out of time at /t/" in await slow
    assert reads > 20


@pytest.mark.parametrize("mode", ["files", "lines", "count", "ranked"])
async def test_a_search_of_huge_values_holds_a_few_at_a_time(app_on, kind, mode):
    size, rows = 4_000_000, 30
    filler = f"repeat('x', {size})" if kind == "postgres" else f"hex(zeroblob({size // 2}))"
    script = f"""CREATE TABLE t (id integer PRIMARY KEY, body text);
        WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows})
        INSERT INTO t SELECT i, {filler} || ' needle' FROM n"""
    app = await app_on(kind, script)
    await ok(app, "Grep", pattern="warm", path="/t/_schema.md", mode=mode)
    tracemalloc.start()
    try:
        found = await ok(app, "Grep", pattern="needle", path="/t", mode=mode)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * size
    assert {"files": "/t/30/body", "lines": "needle [at column 3999808]", "count": "/t: 30", "ranked": "needle"}[
        mode
    ] in found
