"""Grep leads with the table, column or row that its pattern names, and its pages still hold every match once."""

import json
import random
import re

import pytest

from tenfold.tree.search import Search
from tests.support.results import NEXT, all_lines, ok, pages, refused

SCHOOL = """
CREATE TABLE courses (id integer PRIMARY KEY, title text);
CREATE TABLE enrollments (id integer PRIMARY KEY, course_id integer REFERENCES courses);
CREATE TABLE archived_enrollments (id integer PRIMARY KEY);
CREATE TABLE accounts (id integer PRIMARY KEY, self_enrollment_code text, annual_fee integer);
CREATE TABLE badges (id integer PRIMARY KEY, enrollment integer REFERENCES enrollments);
CREATE TABLE bills (id integer PRIMARY KEY, paid_for integer REFERENCES enrollments, note text);
CREATE TABLE roles (id integer PRIMARY KEY, name text);
INSERT INTO bills VALUES (1, NULL, 'late enrollment');
INSERT INTO roles VALUES (1, 'Enrollment'), (2, 'Ann');
"""
NOTE = 'notes = { courses = "Closed to enrollment in August." }'


@pytest.fixture(autouse=True)
def _time_for_labels(monkeypatch):
    """Keep a busy machine from changing the order."""
    monkeypatch.setattr("tenfold.sql.search.LABEL_SECONDS", 60)


def values(rows):
    return ", ".join(f"({', '.join(map(repr, row))})" for row in rows)


def shop(attachments, customers=((1, "Ada Lovelace Jr"), (2, "Bo"), (3, "Ada Lovelace"))):
    files = [(n, f"Ada Lovelace {n}.pdf") for n in range(attachments)]
    return f"""CREATE TABLE attachments (id integer PRIMARY KEY, name text);
        CREATE TABLE customers (id integer PRIMARY KEY, name text);
        CREATE TABLE addresses (id integer PRIMARY KEY, name text, customer integer REFERENCES customers);
        INSERT INTO attachments VALUES {values(files)}; INSERT INTO customers VALUES {values(customers)};
        INSERT INTO addresses VALUES (1, 'Ada Lovelace', NULL)"""


def places(text):
    return [line.split(":")[0] for line in text.split("\n") if line.startswith("/")]


async def test_a_table_comes_before_a_column_and_that_before_a_mention(app_on, kind):
    app = await app_on(kind, SCHOOL, NOTE)
    best = [
        f"/{table}/_schema.md" for table in ("enrollments", "archived_enrollments", "badges", "accounts", "courses")
    ]
    first, *later = await pages(app, "Grep", pattern="enrollment")
    assert places(first[0]) == [*best, "/roles/1/name", "/bills/1/note", "/README.md"]
    assert "→" not in first[0]
    assert first[1].startswith("[The best are shown, with 8 more in schema files. Next: ")
    assert [len(places(body)) for body, _ in later] == [8]
    for mode in ("files", "count"):
        assert places(await ok(app, "Grep", pattern="enrollment", mode=mode))[:6] == [*best, "/bills/_schema.md"]
    ranked = await ok(app, "Grep", pattern="enrollment", mode="ranked")
    assert places(ranked)[:5] == [*best[:4], "/roles/1/name"]
    assert (places(ranked)[-1], ranked.count("→")) == ("/bills/_schema.md", 1)
    assert places(await ok(app, "Grep", pattern="ann")) == ["/roles/2/name", "/accounts/_schema.md"]

    in_one_file = await all_lines(app, "Grep", pattern="enrollment", path="/enrollments/_schema.md")
    assert [int(line.split(":")[1]) for line in in_one_file][:3] == [1, 3, 4]
    with_context = await all_lines(app, "Grep", pattern="self_enroll", context=1)
    assert [re.match(r"/accounts/_schema.md(.\d+.)", line)[1] for line in with_context] == ["-7-", ":8:", "-9-"]


async def test_plain_words_find_a_name_however_it_joins_them(app_on, kind):
    app = await app_on(
        kind,
        """CREATE TABLE bills (id integer PRIMARY KEY, overdue_date text, "DueDate" text, duedate2 text, memo text);
        CREATE TABLE due_dates (id integer PRIMARY KEY);
        INSERT INTO bills (id, memo) VALUES (1, 'due_date'), (2, 'No due date')""",
    )
    found = [":".join(line.split(":")[:2]) for line in await all_lines(app, "Grep", pattern="due date")]
    assert found[:3] == ["/due_dates/_schema.md:1", "/bills/_schema.md:9", "/bills/_schema.md:8"]
    assert found[3:] == ["/due_dates/_schema.md:3", "/due_dates/_schema.md:4", "/bills/2/memo:1"]
    for mode in ("files", "count", "ranked"):
        text = await ok(app, "Grep", pattern="due date", mode=mode)
        assert places(text)[:2] == ["/due_dates/_schema.md", "/bills/_schema.md"]
    assert places(await ok(app, "Grep", pattern="Due Date", ignore_case=False)) == ["/bills/_schema.md"]


async def test_a_tables_name_is_followed_by_only_a_few_of_the_rows_that_mention_it(app_on, kind):
    rows = values((n, "StudentEnrollment") for n in range(90))
    app = await app_on(
        kind, f"CREATE TABLE enrollments (id integer PRIMARY KEY, role text); INSERT INTO enrollments VALUES {rows}"
    )
    found = [places(body) for body, _ in await pages(app, "Grep", pattern="enrollment")]
    assert (found[0][0], [*map(len, found)]) == ("/enrollments/_schema.md", [23, 70])
    assert len(places(await ok(app, "Grep", pattern="enrollment", glob="role"))) == 90


async def test_a_note_on_a_column_comes_after_names_and_before_rows(app_on, kind):
    app = await app_on(kind, SCHOOL, 'notes = { "bills.paid_for" = "Null if the fee was late." }')
    for mode in ("lines", "files", "count"):
        assert places(await ok(app, "Grep", pattern="fee|late", mode=mode))[:2] == [
            "/accounts/_schema.md",
            "/bills/_schema.md",
        ]
    assert "/bills/_schema.md:8: - paid_for" in await ok(app, "Grep", pattern="late fee", mode="ranked")


async def test_a_name_in_very_many_schema_files_is_answered_before_any_row_is_read(app_on):
    script = "".join(f"CREATE TABLE t{n} (id integer PRIMARY KEY, state text);" for n in range(110))
    app = await app_on("sqlite", f"{script} CREATE TABLE u (t REFERENCES t77); INSERT INTO t5 VALUES (1, 'state')")
    (first, notice), (second, _), (third, _) = await pages(app, "Grep", pattern="state")
    assert (places(first)[0], len(places(first))) == ("/t77/_schema.md", 20)
    assert first.endswith('[90 more in schema files will come last, or now with cursor "schema:20".]')
    assert notice.startswith("[Rows and files are not searched yet.")
    assert (places(second), len({*places(first), *places(third)})) == (["/t5/1/state"], 110)
    assert await ok(app, "Grep", pattern="state", cursor="schema:110") == "[No more matches.]"
    for cursor in ("schema:", "best20:", "best.zz", "best20:nowhere"):
        assert "not a Grep cursor" in await refused(app, "Grep", pattern="state", cursor=cursor)


@pytest.mark.parametrize("attachments", [12, 250])
async def test_a_name_leads_with_its_row_however_many_come_before_it(app_on, kind, attachments):
    app = await app_on(kind, shop(attachments))
    for mode in ("lines", "files", "ranked"):
        found = places("\n".join(await all_lines(app, "Grep", pattern="ada lovelace", mode=mode)))
        assert found[:2] == ["/customers/3/name", "/addresses/1/name"], mode
        assert mode == "ranked" or found[2] == "/customers/1/name"
        assert len(found) == len({*found}) == attachments + 3


async def test_past_the_labels_that_are_searched_ahead_only_an_index_finds_a_name(app_on, kind, monkeypatch):
    monkeypatch.setattr("tenfold.sql.labels.ROWS_AHEAD", 2)
    app = await app_on(kind, shop(120))
    assert "/customers/3/name" not in places(await ok(app, "Grep", pattern="ada lovelace"))
    app.database.run("CREATE INDEX by_name ON customers (name)")
    assert places(await ok(app, "Grep", pattern="ada lovelace"))[0] == "/customers/3/name"


async def test_a_whole_name_finds_the_row_that_holds_it_in_two_columns(app_on, kind):
    people = [(1, "Mary", "Smithson"), (2, "Mary", "Smith"), (3, "Smith", "Mary"), (4, "José", "Ruiz")]
    app = await app_on(
        kind,
        f"{shop(120).replace('Ada Lovelace', 'For Mary Smith')};"
        f"CREATE TABLE people (id integer {'PRIMARY KEY' * (kind == 'postgres')}, first_name text, last_name text);"
        f"INSERT INTO people VALUES {values(people)}",
    )
    both = ["/people/2:1: first_name + last_name: Mary Smith", "/people/1:1: first_name + last_name: Mary Smithson"]
    for pattern in ("mary smith", r"Mary\s+Smith", "mary.*smith"):
        assert await all_lines(app, "Grep", pattern=pattern, path="/people") == both
        found = await all_lines(app, "Grep", pattern=pattern)
        assert (found[0], [line for line in found if line.startswith("/people")]) == (both[0], both)
    assert await ok(app, "Grep", pattern="josé ruiz", mode="files") == "/people/4"
    assert await ok(app, "Grep", pattern="ruiz", mode="files") == "/people/4/last_name"
    assert await all_lines(app, "Grep", pattern="mary smith", glob="first_name") == []


async def test_a_table_that_ranked_words_name_comes_before_the_documents(app_on, tmp_path):
    (tmp_path / "texts").mkdir()
    (tmp_path / "texts/rules.md").write_text("Enrollment closes in August.")
    app = await app_on("sqlite", SCHOOL, '[sources.texts]\npath = "texts"')
    assert not any(each.error for each in app._runtime.knowledge.sync((), lambda _: None, full=False))
    assert places(await ok(app, "Grep", pattern="enrollment", mode="ranked"))[0] == "/enrollments/_schema.md"
    assert places(await ok(app, "Grep", pattern="enrollment august", mode="ranked"))[0] == "/docs/texts/rules.md"


async def test_a_plain_cursor_goes_on_in_the_trees_own_order(app_on):
    """Release 0.1.0 gave only such cursors, and had shown every line before one."""
    app = await app_on("sqlite", SCHOOL)
    found = await all_lines(app, "Grep", pattern="enrollment", cursor="/enrollments/_schema.md:1")
    assert places("\n".join(found)) == [*["/enrollments/_schema.md"] * 3, "/bills/1/note", "/roles/1/name"]


def random_database(seeded):
    def text():
        return seeded.choice(["oak", "oak tree", "old oak", "cloak", "elm", "tree", "oak\ntree\noak"])

    script = "CREATE TABLE oaks (id integer PRIMARY KEY, name text);"
    for number in range(seeded.choice([2, 30])):
        script += f"CREATE TABLE link{number} (id integer PRIMARY KEY, oak_id integer REFERENCES oaks, oak_tree text);"
    script += f"INSERT INTO oaks VALUES {values((n, text()) for n in range(seeded.randint(1, 40)))};"
    for table, columns in (("a", "title, body"), ("m", "first_name, last_name"), ("z", "name, body")):
        rows = values((n, text(), text()) for n in range(seeded.choice([3, 70])))
        script += f"CREATE TABLE {table} (id integer PRIMARY KEY, {columns}); INSERT INTO {table} VALUES {rows};"
    return script.replace("\\n", "\n")


@pytest.mark.parametrize("seed", range(2))
async def test_pages_hold_what_the_plain_order_does_each_once(new_database, open_app, files, monkeypatch, seed):
    seeded = random.Random(seed)
    main, other = (new_database("sqlite", random_database(seeded)).url for _ in range(2))
    (files / "trees.txt").write_text("oak tree\n" * 5)
    budget = [700, 10_000][seed % 2]
    app = await open_app(main, f"[databases.other]\nurl = {json.dumps(other)}\n[limits]\nresult_tokens = {budget}")
    for pattern in ("oak", "oak tree"):
        for arguments in ({}, {"mode": "files"}, {"mode": "count"}, {"context": 1}, {"path": "/m"}):
            with monkeypatch.context() as patched:
                patched.setattr("tenfold.tree.matches.could_be_a_name", lambda _: False)
                plain = await all_lines(app, "Grep", pattern=pattern, **arguments)
            found = await all_lines(app, "Grep", budget=budget, pattern=pattern, **arguments)
            assert sorted(found) == sorted(plain), (pattern, arguments)

    def late_in_the_rows(search):
        search.deadline *= search.part == "schemas" or seeded.random() > 0.05
        return not search.deadline

    plain = sorted(await all_lines(app, "Grep", pattern="oak", path="/other"))
    monkeypatch.setattr(Search, "out_of_time", late_in_the_rows)
    assert sorted(await all_lines(app, "Grep", pattern="oak", path="/other")) == plain


POLICY = """
hide = ["secrets", "contacts.name"]
shared = ["attachments", "staff", "contacts"]
mask = { "staff.last_name" = "redact" }
labels = { staff = ["first_name", "last_name"] }
scope = { customers = "tenant = :tenant", addresses = "tenant = :tenant" }
"""


def twin(withheld, others, linked):
    """The user's own rows are the same in each. `others` rows of another tenant lie before and among them."""
    customers = [(500, 7, "Ada Lovelace Jr"), (900, 7, "Ada Lovelace"), *((n * 7, 8, withheld) for n in range(others))]
    return f"""CREATE TABLE attachments (id integer PRIMARY KEY, body text);
        CREATE TABLE customers (id integer PRIMARY KEY, tenant integer, name text);
        CREATE TABLE addresses (id integer PRIMARY KEY, tenant integer, name text);
        CREATE TABLE staff (id integer PRIMARY KEY, first_name text, last_name text);
        CREATE TABLE contacts (id integer PRIMARY KEY, name text, note text);
        CREATE TABLE secrets (id integer PRIMARY KEY, name text, lovelace integer REFERENCES {linked});
        CREATE INDEX by_name ON customers (name);
        INSERT INTO attachments VALUES {values((n, "From Ada Lovelace") for n in range(110))};
        INSERT INTO customers VALUES {values(customers)};
        INSERT INTO addresses VALUES (1, 7, 'Ada Lovelace'), (2, 8, '{withheld}');
        INSERT INTO staff VALUES (1, 'Ada', '{withheld.split()[-1]}');
        INSERT INTO contacts VALUES (1, '{withheld}', 'Knows Ada Lovelace');
        INSERT INTO secrets VALUES (1, '{withheld}', NULL)"""


async def test_nothing_withheld_changes_the_order_or_a_cursor(new_database, open_app, kind, monkeypatch):
    monkeypatch.setattr("tenfold.sql.labels.ROWS_AHEAD", 5)
    scripts = twin("Ada Lovelace", 120, "customers"), twin("Bo Peep", 1, "addresses")
    apps = [await open_app(new_database(kind, script).url, POLICY) for script in scripts]
    first, second = (app.session(attributes={"tenant": 7}) for app in apps)
    for pattern in ("Ada Lovelace", "lovelace", "name"):
        for mode in ("lines", "files", "count", "ranked"):
            assert await pages(first, "Grep", pattern=pattern, mode=mode) == await pages(
                second, "Grep", pattern=pattern, mode=mode
            )
    text = await ok(first, "Grep", pattern="Ada Lovelace")
    assert places(text)[:3] == ["/addresses/1/name", "/customers/900/name", "/customers/500/name"]
    assert "\n[Scoped: only this user's rows.]\n" in text
    assert json.loads(NEXT.search(text)[2])["cursor"].startswith("best.")


async def test_the_table_is_first_among_the_hundreds_of_a_real_schema(shared_data, app_on):
    app = await app_on("postgres", (shared_data / "schemas/canvas.postgres.sql").read_text("utf-8"))
    for pattern, table in {"submission": "submissions", "course": "courses"}.items():
        text = await ok(app, "Grep", pattern=pattern)
        assert (places(text)[0], "→" in text, len(text) < 2000) == (f"/{table}/_schema.md", False, True)
