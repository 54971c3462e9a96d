import pytest

from tests.support.masks import hashed
from tests.support.results import listed, ok, refused, rows_of, table

USERS = """
CREATE TABLE users (id integer PRIMARY KEY, email text, city text, note text, password text, tenant_id integer);
INSERT INTO users VALUES (1, 'ann@a.org', 'Oslo', 'hush', 'hush', 7), (2, 'bo@b.org', 'Oslo', 'hush', 'hush', 8);
"""
MASKS = 'hide = ["users.note"]\nmask = { "users.email" = "partial", "users.city" = "hash" }\n'


async def test_a_view_has_its_tables_masks_under_its_own_names(app_on, kind):
    script = f"""{USERS} CREATE VIEW v (n, mail, town, remark, pw) AS SELECT id, email, city, note, password FROM users;
        CREATE VIEW towns AS SELECT town, count(*) AS people FROM v GROUP BY town;
        CREATE VIEW domains AS SELECT id, substr(email, 5) AS domain FROM users"""
    app = await app_on(kind, script, MASKS + 'keys = { v = "n" }')
    assert table(await ok(app, "QueryData", sql="SELECT * FROM v WHERE n = 1"))[:2] == [
        ("n", "mail", "town", "pw"),
        ("1", "a***@a.org", hashed("Oslo"), "[redacted]"),
    ]
    assert "mail: b***@b.org [partly masked]" in await ok(app, "Read", path="/v/2")
    joined = await ok(app, "QueryData", sql="SELECT people FROM towns JOIN users ON city = town WHERE id = 1")
    assert joined.startswith("people\n2\n")
    domains = await ok(app, "QueryData", sql="SELECT domain FROM domains ORDER BY id")
    assert domains.startswith("domain\n@a.org\n@b.org\n[Masked: users.email (partly masked)")
    assert "Computed from masks" in await ok(app, "Read", path="/domains/_schema.md")


async def test_a_view_of_scoped_tables_counts_only_the_users_rows(app_on, kind):
    script = f"{USERS} CREATE VIEW totals AS SELECT count(*) AS people FROM users"
    app = await app_on(kind, script, 'scope = { users = "tenant_id = :tenant" }')
    assert await ok(app.session(attributes={"tenant": 7}), "Read", path="/totals/_rows.tsv") == (
        "[Scoped: only this user's rows.]\npeople\n1\n"
    )
    assert "no attribute tenant" in await ok(app, "QueryData", sql="SELECT * FROM totals")


async def test_a_listed_view_may_read_a_table_that_is_not_and_its_dropped_rows_stay_out_of_reach(app_on, kind):
    script = """CREATE TABLE posts (id integer, body text, draft integer); CREATE INDEX bodies ON posts (body);
        INSERT INTO posts VALUES (1, '5', 0), (2, 'hush', 1);
        CREATE VIEW published AS SELECT id, body FROM posts WHERE abs(draft) + abs(draft) + abs(draft) = 0"""
    app = await app_on(kind, script, 'include = ["published"]')
    failing = "body::int > 0" if kind == "postgres" else "body > '' AND json(body)"
    assert await ok(app, "QueryData", sql=f"SELECT id FROM published WHERE {failing}") == "id\n1"
    assert "No table posts" in await refused(app, "QueryData", sql="SELECT * FROM posts")


async def test_a_login_with_rights_on_views_alone_still_gets_the_tables_masks(new_database, open_app, reader):
    views = """CREATE VIEW v AS SELECT id, email AS mail, password AS pw FROM users;
        CREATE VIEW w AS SELECT lower(email) FROM users"""
    app = await open_app(reader(new_database("postgres", USERS + views), "GRANT SELECT ON v, w TO ROLE"), MASKS)
    assert await listed(app) == ["/README.md", "/v/"]
    assert "1\ta***@a.org\t[redacted]" in await ok(app, "QueryData", sql="SELECT * FROM v")


async def test_a_full_text_index_works_unless_it_holds_what_is_withheld(app_on):
    script = f"""{USERS} CREATE VIRTUAL TABLE by_tenant USING fts5 (tenant_id, content = users);
        INSERT INTO by_tenant (by_tenant) VALUES ('rebuild'); CREATE VIRTUAL TABLE fed USING fts5 (body);
        CREATE TRIGGER feed AFTER INSERT ON users BEGIN INSERT INTO fed VALUES (new.email); END"""
    app = await app_on("sqlite", script, MASKS)
    assert await listed(app) == ["/README.md", "/by_tenant/", "/users/"]
    joined = "SELECT u.* FROM users u JOIN main.by_tenant f ON f.rowid = u.rowid WHERE by_tenant MATCH '8'"
    assert "\n2\tb***@b.org" in await ok(app, "QueryData", sql=joined)
    assert await ok(app, "QueryData", sql="SELECT rowid FROM by_tenant('8') ORDER BY rank") == "rowid\n2"


async def test_a_full_text_index_does_not_give_away_a_masked_rowid_or_column(app_on):
    script = f"""{USERS} CREATE VIRTUAL TABLE by_tenant USING fts5 (tenant_id, content = users);
        CREATE VIRTUAL TABLE people USING fts4 (name, email); INSERT INTO people VALUES ('Ann', 'alpha')"""
    app = await app_on("sqlite", script, 'mask = { "users.id" = "redact", "people.email" = "redact" }')
    assert await listed(app) == ["/README.md", "/people/", "/users/"]
    assert "Ann" not in await refused(app, "QueryData", sql="SELECT name FROM people WHERE name MATCH 'email:al*'")


async def test_views_of_many_shapes_are_shown_and_hash_a_value_once(app_on, kind):
    views = {
        "through_cte": "WITH a AS (SELECT id, city FROM users) SELECT * FROM a",
        "unioned": "SELECT id, city FROM users UNION ALL SELECT id, city FROM users WHERE id < 0",
        "cast_to": "SELECT id, CAST(city AS varchar(30)) AS city FROM users",
        "grouped": "SELECT u.*, count(*) AS n FROM users u GROUP BY u.id",
        "by_alias": "SELECT id, city, email AS e FROM users ORDER BY e LIMIT 5",
    }
    if kind == "postgres":
        views["starred"] = "WITH a AS (SELECT * FROM users) SELECT id, city FROM a WHERE EXISTS (SELECT * FROM users)"
        views["whole_rows"] = "SELECT u.id, u.city, json_agg(o) FROM users u, users o GROUP BY u.id"
    script = USERS + "".join(f"CREATE VIEW {name} AS {select};" for name, select in views.items())
    app = await app_on(kind, script, MASKS.replace("users.city", "*.city"))
    for name in views:
        text = await ok(app, "QueryData", sql=f"SELECT * FROM {name} v JOIN users u ON v.city = u.city AND v.id = u.id")
        assert len(rows_of(text)) == 3, name
        assert "hush" not in text
        assert "ann@" not in text


@pytest.mark.parametrize(
    "config",
    [
        'include = ["open_cases", "by_alias"]\nmask = { "cases.status" = "redact" }',
        """hide = ["cases.status"]\nscope = { all_cases = "status <> 'sealed'" }""",
        """mask = { "cases.status" = "hash" }\nscope = { all_cases = "status <> 'sealed'" }""",
    ],
)
async def test_a_mask_never_lets_through_the_rows_that_a_view_or_its_scope_keeps_out(app_on, kind, config):
    status = "s" if kind == "sqlite" else "status"
    script = f"""CREATE TABLE cases (title text, status text); INSERT INTO cases VALUES ('hush', 'sealed');
        CREATE VIEW open_cases AS SELECT title FROM cases WHERE status <> 'sealed';
        CREATE VIEW by_alias AS SELECT title, status AS s FROM cases WHERE {status} < 's';
        CREATE VIEW all_cases AS SELECT DISTINCT * FROM cases"""
    assert "hush" not in await ok(await app_on(kind, script, config), "Grep", pattern="hus.")


async def test_a_view_keeps_its_owners_row_security(app_on):
    script = """CREATE ROLE narrow_owner; CREATE TABLE docs (title text, email text, open bool);
        INSERT INTO docs VALUES ('hush', 'a', false); ALTER TABLE docs ENABLE ROW LEVEL SECURITY;
        CREATE POLICY p ON docs USING (open); GRANT SELECT ON docs TO narrow_owner;
        CREATE VIEW v AS SELECT title, lower(email) FROM docs; CREATE VIEW w AS SELECT title, email FROM docs;
        ALTER VIEW v OWNER TO narrow_owner; ALTER VIEW w OWNER TO narrow_owner"""
    app = await app_on("postgres", script, 'mask = { "docs.email" = "partial" }')
    assert await listed(app) == ["/README.md", "/public.docs/", "/w/"]
    assert "hush" not in await ok(app, "QueryData", sql="SELECT * FROM w")
