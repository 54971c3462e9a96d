import json

import pytest

from tenfold import ConfigError, Conflict
from tests.support.results import ok, refused, rows_of
from tests.support.review import write

# Post 1 is Ann's and photo 1 is not, and the other way round for number 2. Post 9 has been deleted.
BLOG = """
CREATE TABLE posts (id integer PRIMARY KEY, tenant integer, title text, slug text, author integer);
CREATE TABLE photos (id integer PRIMARY KEY, tenant integer, title text);
CREATE TABLE people (id integer PRIMARY KEY, name text);
CREATE TABLE comments (id integer PRIMARY KEY, on_type text, on_id integer, body text);
CREATE INDEX comments_on ON comments (on_type, on_id);
INSERT INTO people VALUES (1, 'Ann');
INSERT INTO posts VALUES (1, 7, 'Tea', 'tea', 1), (2, 8, 'Cups', 'tea', 5);
INSERT INTO photos VALUES (1, 8, 'Kiln'), (2, 7, 'Leaf');
INSERT INTO comments VALUES (1, 'Post', 1, 'a'), (2, 'Post', 2, 'b'), (3, 'Photo', 1, 'c'), (4, 'Image', 2, 'd'),
  (5, 'Video', 1, 'e'), (6, NULL, 1, 'f'), (7, 'Post', 9, 'g');
"""
LINKS = """
links."posts.author" = "people"
links."comments.on_id" = [
  { to = "posts", when = "on_type = 'Post'" }, { to = "photos", when = "on_type IN ('Photo', 'Image')" },
]
"""
OWNERS = 'posts = "tenant = :tenant", photos = "tenant = :tenant"'
ANN = "[users.ann]\ntenant = 7"


def scoped(through):
    return f'{LINKS}shared = ["people"]\nscope = {{ {OWNERS}, comments = {{ through = {through} }} }}\n{ANN}'


@pytest.fixture
def writable(new_database, open_app):
    async def create(kind, config, script=BLOG):
        database = new_database(kind, script)
        app = await open_app(database.url, f"publish_url = {json.dumps(database.url)}\n{config}")
        app.database = database
        return app

    return create


async def test_links_are_in_the_schema_file_and_the_prompt_and_lead_both_ways(app_on, kind):
    app = await app_on(kind, BLOG, LINKS)
    schema = await ok(app, "Read", path="/comments/_schema.md")
    assert "- on_id → /photos (id) when on_type IN ('Photo', 'Image') (not enforced by the database)" in schema
    assert "- /comments (on_id) → id when on_type = 'Post'" in await ok(app, "Read", path="/posts/_schema.md")
    assert "on_id→posts if on_type = 'Post'|photos if on_type IN (" in await app.session().prompt()
    for number, line in {1: "1 → Tea (/posts/1)", 3: "1 → Kiln (/photos/1)", 5: "1", 6: "1"}.items():
        assert f"\non_id: {line}\n" in await ok(app, "Read", path=f"/comments/{number}")
    post = await ok(app, "Read", path="/posts/1")
    assert "author: 1 → Ann (/people/1)" in post
    assert "referenced by: comments (1 row: SELECT * FROM comments WHERE on_id = 1 AND on_type = 'Post')" in post
    assert "author: 5 → (no such row in /people)" in await ok(app, "Read", path="/posts/2")


async def test_a_link_may_have_a_wildcard_several_columns_or_a_target_that_repeats(app_on, kind):
    script = """CREATE TABLE people (person_id integer PRIMARY KEY, name text, team text);
    CREATE TABLE lines (bill integer, line integer, title text, PRIMARY KEY (bill, line));
    CREATE TABLE refunds (id integer PRIMARY KEY, person_id text, bill integer, line integer, team text);
    INSERT INTO people VALUES (1, 'Ann', 'tea'); INSERT INTO lines VALUES (4, 2, 'Cup');
    INSERT INTO refunds VALUES (1, '1', 4, 2, 'tea'), (2, 'guest', 4, 3, NULL)"""
    config = 'links = { "*.person_id" = "people", "refunds.bill, line" = "lines", refunds.team = "people.team" }'
    app = await app_on(kind, script, config)
    row = await ok(app, "Read", path="/refunds/1")
    for line in ("1 → Ann (/people/1)", "2 → Cup (/lines/4,2)", "/people (SELECT * FROM people WHERE team = 'tea')"):
        assert line in row
    assert "person_id: guest → (no such row in /people)" in await ok(app, "Read", path="/refunds/2")
    assert "## Links" not in await ok(app, "Read", path="/people/_schema.md")


@pytest.mark.parametrize(("through", "seen"), [('"posts"', "1"), ('"photos"', "4"), ('["posts", "photos"]', "14")])
async def test_a_scope_follows_a_polymorphic_link_only_for_rows_of_its_type(app_on, kind, through, seen):
    ann = (await app_on(kind, BLOG, scoped(through))).session(user="ann")
    rows = rows_of(await ok(ann, "QueryData", sql="SELECT id FROM comments WHERE id > 0 ORDER BY id"))
    assert "".join(id for [id] in rows[1:]) == seen
    assert "No row" in await refused(ann, "Read", path="/comments/3")


async def test_neither_half_of_a_link_can_be_edited_nor_what_its_type_is_made_from(app_on, kind):
    ann = (await app_on(kind, BLOG, scoped('"posts"'))).session(user="ann")
    assert "it is a key" in await refused(
        ann, "Edit", path="/comments/1/on_type", old_string="Post", new_string="Photo"
    )
    assert "it is a key" in await refused(ann, "Edit", path="/comments/1/on_id", old_string="1", new_string="2")
    await ok(ann, "Edit", path="/comments/1/body", old_string="a", new_string="z")

    script = BLOG.partition("INSERT INTO comments")[0].replace(
        "on_type text,", "raw text, on_type text GENERATED ALWAYS AS (trim(raw)) STORED,"
    )
    app = await app_on(kind, script + "INSERT INTO comments (id, raw, on_id) VALUES (1, 'Post', 1)", scoped('"posts"'))
    edit = dict(path="/comments/1/raw", old_string="Post", new_string="Photo")
    assert "decides who may see" in await refused(app.session(user="ann"), "Edit", **edit)


async def test_a_new_row_must_refer_to_a_row_of_its_own_type_that_its_author_sees(writable, kind):
    app = await writable(kind, f'{LINKS}shared = ["people", "comments"]\nscope = {{ {OWNERS} }}\n{ANN}')
    ann = app.session(user="ann")
    for content, message in {
        "on_type: Photo\non_id: 1": "No row of /photos has that on_id",
        "on_type: post\non_id: 2": "on_type must be one of 'Post', 'Photo', 'Image'",
        "on_id: 2": "on_type must be one of",
    }.items():
        assert message in await refused(ann, "Write", path="/comments/20", content=content)
    id = await write(ann, "/comments/20", "on_type: Post\non_id: 1")
    edit = dict(path="/comments/20/on_type", old_string="Post", new_string="Photo")
    assert "No row of /photos" in await refused(ann, "Edit", **edit)
    await app.changes.publish(id)
    assert app.database.query("SELECT on_type FROM comments WHERE id = 20") == [("Post",)]


async def test_a_new_row_cannot_lie_outside_a_scope_or_adopt_the_rows_that_a_deleted_one_left(writable, kind):
    app = await writable(kind, scoped('"posts"'))
    ann = app.session(user="ann")
    content = "on_type: Photo\non_id: 2"
    assert "outside this user's scope" in await refused(ann, "Write", path="/comments/20", content=content)
    with pytest.raises(Conflict, match="is not free"):
        await app.changes.publish(await write(ann, "/posts/9", "tenant: 7"))
    await app.changes.publish(await write(ann, "/photos/9", "tenant: 7"))


async def test_a_rollback_is_held_back_only_by_rows_of_the_right_type(writable, kind):
    app = await writable(kind, LINKS, BLOG.replace("on_id integer", "on_id text"))
    ids = [await write(app, f"/{table}/30", "tenant: 7") for table in ("posts", "photos")]
    for id in ids:
        await app.changes.publish(id)
    app.database.run("INSERT INTO comments VALUES (30, 'Post', '30', 'x')")
    await app.changes.rollback(ids[1])
    with pytest.raises(Conflict, match="Rows of comments refer to"):
        await app.changes.rollback(ids[0])


@pytest.mark.parametrize("policy", ['hide = ["comments.on_type"]', 'mask = { "comments.on_type" = "hash" }'])
async def test_a_link_does_not_tell_what_a_withheld_type_column_holds(app_on, kind, policy):
    app = await app_on(kind, BLOG, LINKS + policy)
    paths = ("/comments/1", "/comments/_schema.md", "/posts/1", "/posts/_schema.md")
    text = "".join([await ok(app, "Read", path=path) for path in paths])
    assert not any(word in text for word in ("on_id →", "on_id: 1 →", "'Post'", "/comments (", "by: comments"))


async def test_a_mask_spreads_along_a_link_and_a_link_lifts_no_default_mask(app_on):
    script = """CREATE TABLE people (email text PRIMARY KEY, access_token text);
    CREATE TABLE visits (id integer PRIMARY KEY, who text, access_token text);
    INSERT INTO people VALUES ('a@example.com', 'hunter2'); INSERT INTO visits VALUES (1, 'a@example.com', 'hunter2')"""
    config = """mask = { "people.email" = "hash" }
    links = { "visits.who" = "people", "visits.access_token" = "people.access_token" }"""
    row = await ok(await app_on("sqlite", script, config), "Read", path="/visits/1")
    assert "[hashed] → /people/h_" in row
    assert "access_token: [redacted]" in row


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ('links = { "posts.autor" = "people" }', r"links names posts\.autor, .* Did you mean posts\.author\?"),
        ('links = { "posts.author" = "peple" }', r"link of posts\.author does not work: .* Did you mean people\?"),
        ('links = { "posts.author" = "p*" }', "must name one table"),
        ('links = { "posts.author, slug" = "people" }', "as many columns on each side"),
        ('links = { "posts.author" = { table = "people" } }', "unknown key .*table.* The keys there are: to, when"),
        ('links = { "comments.on_id" = ["posts", "photos"] }', "needs a `when`"),
        ('links."comments.on_id" = { to = "posts", when = "on_type = 1 OR 1 = 1" }', "its condition must be"),
        ('links."comments.on_id" = { to = "posts", when = "on_typ = 1" }', r"Did you mean on_type\?"),
        ('links."comments.on_id" = { to = "posts", when = "id = \'x\'" }', "cannot hold 'x'"),
        (LINKS.replace("'Image'", "'POST'"), "two of its targets are for 'post'"),
        (scoped('["posts", "people"]'), "no such foreign key to people"),
        (
            'links."comments.body" = "posts.slug"\nscope = { posts = "true", comments = { through = "posts" } }',
            r"does not keep posts\.slug unique",
        ),
        (
            'links = { "comments.id" = "posts", "comments.on_id" = "photos" }\n'
            f'scope = {{ {OWNERS}, comments = {{ through = ["posts", "photos"] }} }}',
            "only if one polymorphic link",
        ),
    ],
)
async def test_a_link_that_does_not_fit_is_an_error(app_on, config, message):
    with pytest.raises(ConfigError, match=message):
        await app_on("sqlite", BLOG, config)


async def test_a_number_leads_to_one_text_key_though_sqlite_takes_it_to_equal_several(app_on):
    script = """CREATE TABLE shops (code text PRIMARY KEY NOT NULL, tenant integer);
    CREATE TABLE sales (id integer PRIMARY KEY, shop integer);
    INSERT INTO shops VALUES ('5', 7), ('6', 8), ('006', 7); INSERT INTO sales VALUES (1, 5), (2, 6)"""
    config = 'links."sales.shop" = "shops"\nscope = { shops = "tenant = :tenant", sales = { through = "shops" } }\n'
    ann = (await app_on("sqlite", script, config + ANN)).session(user="ann")
    assert rows_of(await ok(ann, "QueryData", sql="SELECT id FROM sales")) == [("id",), ("1",)]


@pytest.mark.parametrize(("kind", "exact"), [("sqlite", "BINARY"), ("postgres", '"C"')])
async def test_no_scope_goes_to_a_key_that_is_unique_only_by_another_collation(app_on, kind, exact):
    icu = "CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false);"
    script = f"""{icu * (kind == "postgres")}
    CREATE TABLE shops (code text COLLATE nocase NOT NULL, tenant integer);
    CREATE TABLE sales (id integer PRIMARY KEY, shop text);
    INSERT INTO shops VALUES ('a', 7), ('b', 8); INSERT INTO sales VALUES (1, 'A'), (2, 'b');
    CREATE UNIQUE INDEX codes ON shops """
    config = (
        'links."sales.shop" = "shops.code"\nscope = { shops = "tenant = :tenant", sales = { through = "shops" } }\n'
    )
    ann = (await app_on(kind, script + "(code)", config + ANN)).session(user="ann")
    assert rows_of(await ok(ann, "QueryData", sql="SELECT id FROM sales")) == [("id",), ("1",)]
    # With this index, another tenant's shop could be called 'A', and both would see its sales.
    with pytest.raises(ConfigError, match=r"shops\.code has another collation than its unique index"):
        await app_on(kind, script + f"(code COLLATE {exact})", config + ANN)


@pytest.mark.parametrize("type", ["char(3)", 'text COLLATE "C"'])
async def test_no_scope_goes_through_a_link_that_postgres_compares_unlike_its_key(app_on, type):
    script = f"CREATE TABLE shops (code varchar PRIMARY KEY); CREATE TABLE sales (shop {type})"
    config = 'links."sales.shop" = "shops"\nscope = { shops = "true", sales = { through = "shops" } }'
    with pytest.raises(ConfigError, match="another collation or padding"):
        await app_on("postgres", script, config)
