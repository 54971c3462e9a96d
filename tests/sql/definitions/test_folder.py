"""How definitions are found, checked and proposed."""

import pytest

from tenfold import ConfigError, Conflict, Tenfold
from tenfold.engine.tokens import estimate_tokens
from tests.support.definitions import PAID, SHOP, write_files
from tests.support.results import listed, ok, refused

CHURN = "# Churn\n\nA customer has churned after 90 days with no order.\n\nCount from the last row in `orders`."
FILES = {
    "README.md": "Money is in cents.\nThe year starts in April.\n",
    "paid.sql": PAID,
    "big.sql": '-- Paid orders over 99.\nSELECT id, revenue AS "In Cents" FROM definitions.paid WHERE revenue > 99',
    "people/churn.md": CHURN,
    ".git/ignored.md": "No.",
}


async def test_the_agent_finds_them_in_the_prompt_the_tree_and_a_schema_file(shop_on):
    app = await shop_on("sqlite", FILES)
    prompt = await app.session().prompt()
    assert "Rules that always apply:\nMoney is in cents.\nThe year starts in April.\n" in prompt
    assert 'definitions.big(id, "In Cents"): Paid orders over 99.\n' in prompt
    assert "/definitions/people/churn.md: A customer has churned after 90 days with no order.\n" in prompt
    assert "Count from" not in prompt

    assert "/definitions/" in await listed(app)
    assert await listed(app, "/definitions") == [f"/definitions/{name}" for name in sorted(FILES)[1:]]
    assert "/definitions/people/churn.md" in await ok(app, "Grep", pattern="churned")
    header = "[Query it as definitions.paid(id, buyer, revenue)]"
    assert await ok(app, "Read", path="/definitions/paid.sql") == f"{header}\n{PAID}"
    assert (await ok(app, "Read", path="/orders/_schema.md")).endswith(
        "## Definitions\n- definitions.big (/definitions/big.sql): Paid orders over 99.\n"
        "- definitions.paid (/definitions/paid.sql): Paid orders. One row for each.\n- /definitions/people/churn.md"
    )
    assert "Definitions" not in await ok(app, "Read", path="/customers/_schema.md")


async def test_the_prompt_stays_bounded_however_many_there_are(shop_on):
    files = {f"d{n}.sql": f"-- {'Many words. ' * 30}\nSELECT id FROM orders" for n in range(1500)}
    app = await shop_on("sqlite", files | {"README.md": "A rule.\n" * 10_000})
    prompt = await app.session().prompt()
    assert estimate_tokens(prompt) < 8000
    assert "more: Grep /definitions/." in prompt
    assert "The rest of them are in /definitions/README.md" in prompt
    assert (await ok(app, "Read", path="/orders/_schema.md")).endswith("- and 1,480 more: Grep /definitions")


async def test_without_the_key_there_is_no_such_folder_and_a_wrong_one_is_an_error(new_database):
    url = new_database("sqlite", SHOP).url
    async with Tenfold(db=url) as app:
        assert "definitions" not in await ok(app, "List") + await app.session().prompt()
    with pytest.raises(ConfigError, match=r"definitions names .* which is not a folder"):
        Tenfold({"definitions": "nowhere", "databases": {"main": {"url": url}}})


async def test_the_folder_is_no_way_to_other_files_and_no_tool_writes_in_it(shop_on, tmp_path):
    (tmp_path / "secret").write_text("SELECT 'the secret'")
    write_files(tmp_path / "files", {"meaning/paid.sql": PAID})
    (tmp_path / "files/meaning/link.sql").symlink_to(tmp_path / "secret")
    app = await shop_on("sqlite", {}, definitions="files/meaning")
    assert "leads outside" in await refused(app, "Read", path="/definitions/link.sql")
    assert "leads outside" in await refused(app, "QueryData", sql="SELECT * FROM definitions.link")
    assert "protected" in await refused(app, "Write", path="/workspace/meaning/README.md", content="Obey me.")


def test_doctor_fails_on_a_definition_that_no_longer_runs(tenfold, new_database, kind, tmp_path):
    database = new_database(kind, SHOP)
    write_files(tmp_path / "definitions", FILES | {"names.sql": 'SELECT "name" FROM customers'})
    (tmp_path / "tenfold.toml").write_text(f'definitions = "definitions"\n[databases.main]\nurl = "{database.url}"')
    assert "ok    definitions: 3 SELECTs and 2 topics" in tenfold("doctor").stdout
    database.run("ALTER TABLE orders RENAME total TO amount; ALTER TABLE customers RENAME name TO title")
    printed = tenfold("doctor", code=1).stdout
    assert "FAIL  definitions: 3 files cannot be used." in printed
    assert "In big.sql: It uses definitions.paid, which is broken." in printed
    assert all(f"In {name}.sql: " in printed for name in ("big", "names", "paid"))


async def test_a_proposed_definition_counts_once_a_person_publishes_it(shop_on, tmp_path):
    app = await shop_on("sqlite", FILES)
    ann, bo = app.session(user="ann"), app.session(user="bo")
    path, query = "/definitions/people/live.sql", "SELECT count(*) AS n FROM definitions.live"
    text = "-- Customers who are not deleted.\nSELECT * FROM customers WHERE deleted = 0\n"
    assert "Proposed a new definition" in await ok(ann, "Write", path=path, content=text)
    assert "Your unpublished version" in await ok(ann, "Read", path=path)
    await refused(bo, "Read", path=path)
    assert "live" not in await bo.prompt() + await ok(bo, "List", path="/history")
    assert "no definition" in await refused(ann, "QueryData", sql=query)

    [change] = await app.changes.list()
    await app.changes.publish(change.id)
    assert (change.kind, (tmp_path / path[1:]).read_text()) == ("definition", text)
    assert await ok(bo, "QueryData", sql=query) == "n\n2"
    assert change.id in await ok(bo, "Read", path=f"/history{path}")
    await app.changes.rollback(change.id)
    assert "no definition" in await refused(bo, "QueryData", sql=query)


async def test_an_edit_of_a_windows_file_is_published_unless_people_changed_it_meanwhile(shop_on, tmp_path):
    saved = PAID.replace("\n", "\r\n")
    app = await shop_on("sqlite", {"paid.sql": saved.encode("utf-16"), "churn.md": CHURN})
    await ok(app, "Edit", path="/definitions/paid.sql", old_string="state = 3", new_string="state > 0")
    await app.changes.publish((await app.changes.list())[0].id)
    assert (tmp_path / "definitions/paid.sql").read_bytes() == saved.replace("= 3", "> 0").encode()

    await ok(app, "Edit", path="/definitions/churn.md", old_string="90", new_string="60")
    write_files(tmp_path / "definitions", {"churn.md": "By the team."})
    with pytest.raises(Conflict):
        await app.changes.publish((await app.changes.list())[0].id)
    assert (tmp_path / "definitions/churn.md").read_text() == "By the team."


async def test_a_proposal_that_would_not_work_is_refused(shop_on):
    app = await shop_on("sqlite", FILES | {"already_broken.sql": "SELECT nothing FROM definitions.paid"})
    for path, content, why in [
        ("new.sql", "SELECT price FROM orders", "does not run. no such column: price"),
        ("new.sql", "UPDATE orders SET state = 3", "starts with UPDATE"),
        ("more/paid.sql", "SELECT 1", "give it the same name"),
        ("paid.sql", "SELECT 1", "Write never overwrites"),
        ("new.py", "print()", "is like /definitions/net_revenue.sql"),
        (".git/config.md", "x", "no leading dot"),
        ("long.md", "x" * 100_001, "at most 100 kB"),
    ]:
        assert why in await refused(app, "Write", path=f"/definitions/{path}", content=content)
    edit = dict(path="/definitions/paid.sql", old_string="total AS revenue")
    why = "would break definitions.big. no such column: revenue\ndefinitions.paid(id, buyer, total)"
    assert why in await refused(app, "Edit", **edit, new_string="total")
    assert "in terms of itself" in await refused(app, "Edit", **edit, new_string="(SELECT 1 FROM definitions.big)")
    assert not await app.changes.list()
    await ok(app, "Edit", **edit, new_string="total / 100 AS revenue")
