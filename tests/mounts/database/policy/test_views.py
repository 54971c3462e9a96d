from tests.support.masks import hashed
from tests.support.results import listed, ok, refused, rows_of, table
from tests.support.twins import POLICY, twin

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
    assert await ok(app.session(attributes={"tenant": 7}), "Read", path="/totals/_rows.tsv") == "people\n1\n"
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
    assert await ok(app, "QueryData", sql="SELECT rowid FROM by_tenant('8') ORDER BY rank") == "rowid\n2"


def test_doctor_says_what_is_seen_and_why_the_rest_is_not(kind, new_database, tenfold, tmp_path):
    url = new_database(kind, twin(kind, 1)).url
    (tmp_path / "tenfold.toml").write_text(f'[databases.main]\nurl = "{url}"\n{POLICY}', "utf-8")
    report = tenfold("doctor").stdout
    expected = [
        "users: email, password, salary, email_start redacted; phone partly masked; city hashed; not internal_note",
        "order_items: rows through orders, where tenant_id = :tenant",
        "spending: computed from what it sees of orders, users",
        "every row and column of products",
        "audit_log: named in `hide`",
        "audit_view: reads audit_log, which is hidden",
        "strays: neither scoped nor shared",
        ": computes, filters or joins on users.internal_note, which is hidden",
        "has no attribute tenant",
    ]
    if kind == "postgres":
        expected += ["user_peeks: calls public.peek()", "user_statistics: reads pg_stats", "is a superuser"]
    else:
        expected += ["user_search: holds a copy of users"]
    assert [line for line in expected if line not in report] == []
    assert "has no attribute" not in tenfold("doctor", "--user", "ann").stdout


async def test_the_role_that_doctor_prints_shows_the_agent_the_same(new_database, open_app, postgres, tenfold):
    database = new_database("postgres", twin("postgres", 1))
    owner = await open_app(database.url, POLICY)
    statements = [line for line in tenfold("doctor").stdout.split("\n") if line.endswith(";")]
    database.run("".join(statements).replace("choose one", "p"))
    assert database.run("SELECT has_column_privilege('tenfold_reader', 'users', 'email', 'SELECT')") == [(False,)]

    least = await open_app(postgres.url(database.url.rpartition("/")[2], "tenfold_reader:p"), POLICY)
    assert "CREATE ROLE" not in tenfold("doctor").stdout
    assert await listed(least) == await listed(owner)
    for name in (path.strip("/") for path in await listed(owner) if path.endswith("/")):
        columns = "id, email, phone" if name == "users" else "id" if name == "user_rows" else "*"
        sql = f"SELECT {columns} FROM {name} t ORDER BY t::text"
        first, second = [await ok(app.session(user="ann"), "QueryData", sql=sql) for app in (owner, least)]
        assert rows_of(first) == rows_of(second)


def test_init_suggests_masks_that_work_as_written(kind, new_database, tenfold, tmp_path):
    script = 'CREATE TABLE "Users" (id int, email text, email_verified int, 手机号 text, address text, password text)'
    tenfold("init", "--db", new_database(kind, script).url)
    config = tmp_path / "tenfold.toml"
    suggested = [line for line in config.read_text("utf-8").split("\n") if line.startswith('# "Users.')]
    assert suggested == [
        '# "Users.email" = "partial"',
        '# "Users.手机号" = "partial"',
        '# "Users.address" = "redact"',
        '# "Users.password" = "none"',
    ]
    config.write_text(config.read_text("utf-8").replace('# "Users.', '"Users.'), "utf-8")
    assert "Users: address redacted; email, 手机号 partly masked\n" in tenfold("doctor").stdout
