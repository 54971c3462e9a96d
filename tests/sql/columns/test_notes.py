import pytest

from tenfold import Tenfold
from tenfold.errors import ConfigError
from tests.support.results import ok, refused

SHOP = """
CREATE TABLE orders (id integer PRIMARY KEY, total integer, state integer, grade char(3), gift boolean,
  rate numeric(3, 1), deleted_at text, margin integer);
CREATE TABLE people (id integer PRIMARY KEY, deleted_at text, state text);
CREATE TABLE state (id integer PRIMARY KEY, deleted_at text);
INSERT INTO orders VALUES (1, 1250, 3, 'A', true, 2, NULL, 1), (2, 30, 9, NULL, false, 2.5, NULL, 2);
INSERT INTO people VALUES (1, NULL, 'x')
"""
MEANING = """
notes = { "orders.total" = "In cents.", "*.deleted_at" = "Not NULL means deleted.", orders = "One per basket." }
[databases.main.values]
"orders.state" = { 0 = "cart", 3 = "paid" }
orders.grade = { A = "best", B = "next" }
"orders.gift" = { true = "wrapped" }
"orders.rate" = { 2 = "reduced" }
"""


async def test_notes_and_codes_are_in_the_schema_file_the_readme_and_the_prompt(app_on, kind):
    app = await app_on(kind, SHOP, MEANING)
    schema = (await ok(app, "Read", path="/orders/_schema.md")).replace("INTEGER", "integer")
    for fact in ("total integer: In cents.", "codes 0 (cart), 3 (paid)", "codes 'A' (best)", "Note: One per basket."):
        assert fact in schema
    assert ": Not NULL means deleted." in await ok(app, "Read", path="/people/_schema.md")
    assert "- orders.total: In cents." in await ok(app, "Read", path="/README.md")
    assert "/orders/_schema.md" in await ok(app, "Grep", pattern="in cents")
    prompt = await app.session().prompt()
    assert "state 0=cart|3=paid" in prompt
    assert "Note on *.deleted_at: Not NULL means deleted." in prompt
    assert prompt.count("means deleted") == 1


async def test_a_label_is_beside_its_code_in_a_row_and_nowhere_else(app_on, kind):
    app = await app_on(kind, SHOP, MEANING)
    row = await ok(app, "Read", path="/orders/1")
    for shown in ("\nstate: 3 (paid)\n", " (best)\n", " (wrapped)\n", " (reduced)\n"):
        assert shown in row
    assert "(" not in await ok(app, "Read", path="/orders/2")
    assert await ok(app, "Read", path="/orders/1/state") == "3"
    assert await ok(app, "QueryData", sql="SELECT state FROM orders WHERE id = 1") == "state\n3"


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("/orders/1/state", "3", "0"),
        ("/orders/1/state", "3 (paid)", "0 (cart)"),
        ("/orders/1", "3 (paid)", "0"),
        ("/orders/1", "state: 3 (paid)", "state: 0 (cart)"),
        ("/orders/1", "state: 3", "state: 0"),
    ],
)
async def test_an_edit_takes_a_code_with_or_without_its_label(app_on, path, old, new):
    app = await app_on("sqlite", SHOP, MEANING)
    await ok(app, "Edit", path=path, old_string=old, new_string=new)
    assert [change.value for change in await app.changes.list()] == [0]
    assert "state: 0 (cart) [your unpublished version" in await ok(app, "Read", path="/orders/1")


async def test_a_new_row_may_be_copied_from_one_that_shows_labels(app_on, kind):
    app = await app_on(kind, SHOP, MEANING)
    row = (await ok(app, "Read", path="/orders/1")).replace("id: 1", "id: 7")
    await ok(app, "Write", path="/orders/7", content=row)
    [change] = await app.changes.list()
    assert (str(change.value["state"]), change.value["grade"].strip()) == ("3", "A")
    assert "paid" in await refused(app, "Edit", path="/orders/1/state", old_string="3", new_string="paid")


async def test_a_name_beats_a_wildcard_and_a_wildcard_means_columns_before_tables(app_on):
    config = """notes = { "*.state" = "Any.", "people.state" = "Own.", "p*" = "Persons." }
    values = { "people.state" = { x = "own" }, "*.state" = { x = "any", 3 = "any" } }"""
    app = await app_on("sqlite", SHOP, config)
    people = await ok(app, "Read", path="/people/_schema.md")
    assert "codes 'x' (own): Own.\n" in people + "\n"
    assert "Note: Persons." in people
    assert "3 (any): Any." in await ok(app, "Read", path="/orders/_schema.md")
    assert "Any." not in await ok(app, "Read", path="/state/_schema.md")


async def test_a_key_that_names_a_table_keeps_that_meaning(app_on):
    script = "CREATE SCHEMA crm; CREATE TABLE crm.users (id int); CREATE TABLE crm (users int)"
    app = await app_on("postgres", script, 'notes = { "crm.users" = "Accounts.", crm.users.id = "From the CRM." }')
    schema = await ok(app, "Read", path="/crm.users/_schema.md")
    assert "Note: Accounts." in schema
    assert "id integer: From the CRM." in schema
    assert "Accounts" not in await ok(app, "Read", path="/crm/_schema.md")


async def test_nothing_is_said_of_what_is_hidden_and_a_masked_column_has_no_codes(app_on, kind):
    config = """hide = ["people", "orders.margin"]
    mask = { "orders.state" = "hash" }
    notes = { people = "secret", "people.state" = "secret", "*.margin" = "secret", "orders.state" = "Its stage." }
    values = { "orders.margin" = { 1 = "secret" }, "*.state" = { 3 = "secret" } }"""
    app = await app_on(kind, SHOP, config)
    texts = [await ok(app, "Read", path=path) for path in ("/README.md", "/orders/_schema.md", "/orders/1")]
    text = "".join([*texts, await app.session().prompt(), await ok(app, "Grep", pattern="secre[t]")])
    assert "Its stage." in text
    assert not any(word in text for word in ("secret", "margin", "people"))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ('notes = { "orders.totl" = "x" }', r"notes names orders\.totl, .* Did you mean orders\.total\?"),
        ('notes = { "*.gone" = "x" }', r"notes names \*\.gone, which matches no table or column"),
        ('notes = { total = "x" }', r'For a column, write "TABLE\.total"'),
        ('values = { "orders.stat" = { 0 = "x" } }', r"values names orders\.stat, .* Did you mean orders\.state\?"),
        ('values = { "orders.state" = ["cart"] }', r"values\.orders\.state should be a table"),
        ('values = { "orders.state" = { cart = 0 } }', r"orders\.state\.cart should be a valid string"),
    ],
)
async def test_a_key_that_fits_nothing_is_an_error(app_on, config, message):
    with pytest.raises(ConfigError, match=message):
        await app_on("sqlite", SHOP, config)


async def test_a_config_in_code_may_give_codes_as_numbers(new_database, tmp_path):
    values = {"orders.state": {3: "paid"}, "orders.gift": {True: "wrapped"}}
    main = {"url": new_database("sqlite", SHOP).url, "values": values}
    async with Tenfold({"home": tmp_path / "home", "databases": {"main": main}}) as app:
        row = await ok(app, "Read", path="/orders/1")
    assert "state: 3 (paid)\n" in row
    assert "gift: 1 (wrapped)\n" in row


async def test_a_label_that_is_left_beside_a_new_code_is_not_proposed(app_on):
    script = "CREATE TABLE bills (id integer PRIMARY KEY, state text); INSERT INTO bills VALUES (1, 'P')"
    app = await app_on("sqlite", script, 'values."bills.state" = { P = "paid" }')
    await ok(app, "Edit", path="/bills/1", old_string="P (paid)", new_string="X (paid)")
    assert [change.value for change in await app.changes.list()] == ["X"]
