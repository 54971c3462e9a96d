"""What `doctor` and `init` tell the operator of a policy."""

from tests.support.results import listed, ok, rows_of
from tests.support.twins import POLICY, twin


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
    assert "orders: 30 rows where tenant_id = :tenant" in tenfold("doctor", "--user", "ann").stdout
    assert "no [users.Ann]. Did you mean ann?" in tenfold("doctor", "--user", "Ann").stdout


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


def test_doctor_warns_of_what_a_policy_may_not_have_meant(new_database, tenfold, tmp_path):
    script = """CREATE TABLE users (id integer PRIMARY KEY, tenant_id int);
        CREATE TABLE bills (user_id int REFERENCES users); CREATE VIEW totals AS SELECT 1 FROM users;
        CREATE TABLE resets (token text PRIMARY KEY)"""
    config = 'shared = ["*s"]\nscope = { users = "tenant_id = :tenant" }\n[users.bo]\ntenant = [1, 2]'
    url = new_database("sqlite", script).url
    (tmp_path / "tenfold.toml").write_text(f'[databases.main]\nurl = "{url}"\n{config}')
    report = tenfold("doctor").stdout
    assert 'scope it with { through = "users" }' in report
    assert "totals is shared, but reads scoped tables" in report
    assert "named like secrets, and are shown: resets.token" in report
    assert "scope of users fails with this user's attributes" in tenfold("doctor", "--user", "bo", code=2).stdout
