"""The manifest here is one that dbt made from dbt_project/."""

import json
from pathlib import Path

import pytest

from tenfold import ConfigError, Tenfold
from tenfold.config.loading import load
from tenfold.sql.columns.dbt_manifest import LARGEST_BYTES
from tests.support.results import ok, refused

MANIFEST = Path(__file__).with_name("manifest.json")
DBT = f"dbt = {json.dumps(str(MANIFEST))}\n"
MODELS = """
CREATE TABLE countries (code text, name text);
CREATE TABLE customers (id integer PRIMARY KEY, name text, country text, tenant integer);
CREATE TABLE orders (id integer PRIMARY KEY, buyer integer, state integer, channel text, total integer);
CREATE TABLE order_history (id integer, state integer);
CREATE TABLE remarks (id integer, about_type text, about_id integer, reply_to integer);
CREATE TABLE targets_v1 (id integer);
CREATE TABLE targets_v2 (id integer, owner integer);
CREATE VIEW refunds AS SELECT 1 AS id, 1 AS order_id, 1 AS approver, 1 AS payer;
INSERT INTO customers VALUES (1, 'Ann', 'NO', 7), (2, 'Lei', 'CN', 8);
INSERT INTO orders VALUES (1, 1, 3, 'web', 1250), (2, 2, 0, 'shop', 30);
"""
SOURCES = Path(__file__).with_name("dbt_project").joinpath("sources.sql").read_text()
FACTS = {
    "customers": [
        "Description: One row for each customer.",
        ": The name on the invoice.",
        "country → /countries (code)",
    ],
    "orders": [
        "buyer integer: Who placed it.",
        "state integer, expected to be one of 0, 3",
        "channel text, expected to be one of 'web', 'shop'",
        "total integer: What the buyer paid, in cents. It includes tax (增值税).",
        "- buyer → /customers (id) (not enforced by the database)",
    ],
    "countries": ["Description: Countries that we ship to."],
    "order_history": ["Description: Each state that an order has had."],
    "refunds": ["order_id → /orders (id)", "approver → /customers (id)", "payer → /customers (id)"],
    "remarks": ["about_id → /orders (id) when about_type = 'Order'", "reply_to → id"],
    "targets_v1": ["Description: The old targets."],
    "targets_v2": ["Description: The targets in use.", "id → /targets_v1 (id)"],
    "raw.shop_customers": ["Description: Customers as the shop stores them."],
    "raw.orders": ["buyer → /raw.shop_customers (id)"],
}


def as_made(node):
    pass


def before_dbt_1_5(node):
    node.pop("attached_node", None)


def with_nested_arguments(node):
    """dbt 1.10 keeps them so, unless a flag tells it to expect them."""
    if test := node.get("test_metadata"):
        own = {key: test["kwargs"].pop(key) for key in ("model", "column_name")}
        test["kwargs"] = own | {"arguments": test["kwargs"]}


def only_parsed(node):
    for owner in (node, *node.get("columns", {}).values()):
        for constraint in (each for each in owner.get("constraints", ()) if each["to"]):
            constraint["to"] = "ref('orders')" if "orders" in constraint["to"] else "ref('dim_customers')"


async def schema(app, table):
    return await ok(app, "Read", path=f"/{table}/_schema.md")


@pytest.mark.parametrize("form", [as_made, before_dbt_1_5, with_nested_arguments, only_parsed])
async def test_descriptions_accepted_values_and_relationships_reach_the_schema_files(app_on, tmp_path, form):
    manifest = json.loads(MANIFEST.read_text("utf-8"))
    for node in manifest["nodes"].values():
        form(node)
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    app = await app_on("postgres", MODELS + SOURCES, 'dbt = "manifest.json"')
    for table, facts in FACTS.items():
        text = await schema(app, table)
        assert [fact for fact in facts if fact not in text] == []
    assert "buyer: 1 → Ann (/customers/1)" in await ok(app, "Read", path="/orders/1")
    prompt = await app.session().prompt()
    assert "channel 'web'|'shop'" in prompt
    assert "Who placed it" not in prompt


async def test_doctor_says_what_was_not_understood(app_on, tenfold):
    await app_on("sqlite", MODELS.replace("CREATE TABLE order_history", "CREATE TABLE other"), DBT)
    printed = tenfold("doctor").stdout
    for line in (
        "ok    dbt manifest of main: 5 descriptions, 0 lists of accepted values and 5 links, for 6 tables",
        "No table was found for 4: public.orders, public.order_history",  # The name orders is a source's too.
        "matched by name alone: public.customers",
        "The foreign key of refunds.order_id was not understood: no table was found",
        "Not used: ",
        "unique tests (1)",
    ):
        assert line in printed


async def test_the_config_wins(app_on, tenfold):
    config = """notes = { orders = "Ours.", "orders.total" = "In øre.", "*.buyer" = "Never NULL." }
    values = { "orders.state" = { 3 = "paid" } }
    links = { "orders.buyer" = "targets_v1.id" }"""
    text = await schema(await app_on("postgres", MODELS, DBT + config), "orders")
    for fact in ("Note: Ours.", "integer: In øre.\n", "Who placed it. Never NULL.", "state integer, codes 3 (paid)\n"):
        assert fact in text
    assert "Description" not in text
    assert "buyer → /targets_v1 (id)" in text
    assert "/customers" not in text
    printed = tenfold("doctor").stdout
    for line in ("the config links orders.buyer otherwise", "orders has no column discount", "it has a `where`"):
        assert line in printed


async def test_what_is_withheld_is_not_described_and_a_mask_follows_a_relationship(app_on, tenfold):
    config = 'hide = ["countries", "orders.total"]\nmask = { "orders.channel" = "redact", "customers.id" = "hash" }'
    app = await app_on("postgres", MODELS, DBT + config)
    text = await schema(app, "orders") + await schema(app, "customers") + await app.session().prompt()
    assert not any(word in text for word in ("countries", "buyer paid", "'web'"))
    assert "[hashed] → Ann (/customers/h_" in await ok(app, "Read", path="/orders/1")
    assert "only because dbt links them to a column that is: orders.buyer" in tenfold("doctor").stdout


async def test_no_scope_goes_through_a_relationship(app_on, open_app):
    scope = 'scope = { customers = "tenant = 7", "*" = { through = "customers" } }'
    app = await app_on("postgres", MODELS + "CREATE TABLE visits (who integer REFERENCES customers)", DBT + scope)
    assert "No table" in await refused(app, "Read", path="/orders/1")
    with pytest.raises(ConfigError, match="only dbt links it to customers"):
        await open_app(app.database.url, DBT + scope.replace('"*"', "orders"))


async def test_a_mask_that_a_relationship_spreads_does_not_cost_a_view_its_scope(app_on, open_app):
    view = "CREATE VIEW all_sales AS SELECT o.buyer, o.total FROM orders o CROSS JOIN customers c"
    config = """mask = { "customers.id" = "hash" }
    shared = ["orders"]
    scope = { customers = "tenant = 7", "all_*" = "buyer = 1" }"""
    app, sql = await app_on("postgres", MODELS + view, config), "SELECT total FROM all_sales"
    assert (await ok(app, "QueryData", sql=sql)).startswith("total\n1250\n[")
    assert "No table" in await refused(await open_app(app.database.url, DBT + config), "QueryData", sql=sql)


async def test_an_evaluation_without_definitions_keeps_the_links_and_the_masks_that_they_spread(app_on, tmp_path):
    config = """notes = { "orders.total" = "In øre." }
    values = { "orders.state" = { 3 = "paid" } }
    mask = { "customers.id" = "hash" }
    links = { "remarks.about_id" = { to = "orders", when = "about_type = 'Order'" } }"""
    await app_on("postgres", MODELS, DBT + config)
    async with Tenfold(load(tmp_path / "tenfold.toml", None, None, None).without_definitions()) as app:
        text = await schema(app, "orders")
        assert "orders.buyer (hashed)" in await ok(app, "QueryData", sql="SELECT buyer FROM orders")
    assert not any(word in text for word in ("øre", "paid", "Who placed", "expected"))
    assert "/remarks (about_id) → id when" in text


async def test_the_agent_cannot_read_the_manifest(app_on, files):
    (files / "manifest.json").write_bytes(b"\xef\xbb\xbf" + MANIFEST.read_bytes())
    app = await app_on("sqlite", MODELS, 'dbt = "files/manifest.json"')
    assert "One row for each customer" in await schema(app, "customers")
    assert "One row" not in await refused(app, "Read", path="/workspace/manifest.json")


HEAD = '{"metadata": {"dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json"}'


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "is not there. `dbt parse` writes it"),
        ("", "not valid JSON"),
        (HEAD + ', "nodes": {', "not valid JSON: .*line 1 column"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        ("[]", "not a dbt manifest"),
        (HEAD.replace("manifest/v12", "catalog/v1") + ', "nodes": {}}', "not a dbt manifest"),
        (HEAD + "}", "At nodes: Field required"),
        (HEAD + ', "nodes": {"a": {"resource_type": "model", "name": "a", "columns": []}}}', r"At nodes\.a\.columns"),
        (LARGEST_BYTES + 1, "over the limit of 200 MB"),
    ],
)
async def test_a_bad_manifest_is_an_error_that_names_the_cause(app_on, tmp_path, content, message):
    if content is not None:
        with (tmp_path / "manifest.json").open("w") as file:
            file.truncate(content) if isinstance(content, int) else file.write(content)
    with pytest.raises(ConfigError, match=message):
        await app_on("sqlite", MODELS, 'dbt = "manifest.json"')
