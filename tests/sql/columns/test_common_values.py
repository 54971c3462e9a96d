import random

import pytest

from tests.support.results import ok

SCOPE = 'scope = { "*" = "tenant = :tenant" }'


def numbers(last):
    return f"WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {last})"


async def section(app, table="orders"):
    return (await ok(app, "Read", path=f"/{table}/_schema.md")).partition("\n## Common values\n")[2]


async def test_a_small_table_gives_every_value_of_each_column_that_has_up_to_20(app_on, kind):
    script = f"""CREATE TABLE orders (id integer PRIMARY KEY, twenty integer, more integer, state integer, channel text,
      city text, story text, lines text, gone text);
    {numbers(42)} INSERT INTO orders SELECT i, i % 20, i % 21, CASE WHEN i < 40 THEN 3 ELSE 0 END,
      CASE WHEN i < 3 THEN 'it''s web' WHEN i < 30 THEN '店' END, 'Oslo', '{"x" * 61}', 'a\n## b', NULL FROM n;
    CREATE VIEW states AS SELECT state FROM orders; CREATE TABLE empty (a text)"""
    app = await app_on(kind, script, 'mask = { "orders.city" = "partial" }\nvalues."orders.state" = { 3 = "paid" }')
    about, twenty, *rest = (await section(app)).split("\n")
    assert about == "In all 42 rows of the table, most frequent first:"
    assert sorted(map(int, twenty.removeprefix("- twenty: ").split(", "))) == [*range(20)]
    assert rest == ["- state: 3 (paid), 0", "- channel: '店', NULL, 'it''s web'", "NULL in all of these rows: gone"]
    assert await section(app, "states") == await section(app, "empty") == ""
    assert "_schema.md" not in await ok(app, "Grep", pattern="s web")


@pytest.mark.parametrize(
    ("key", "states"), [("integer PRIMARY KEY", "0, 1, 2, 3, 4"), ("text PRIMARY KEY", None), ("integer", None)]
)
async def test_a_large_table_gives_a_sample_and_says_so(app_on, kind, key, states):
    script = f"""CREATE TABLE orders (id {key}, state integer, channel text);
    {numbers(5000)} INSERT INTO orders SELECT i, (i - 1) / 1000, 'web' FROM n"""
    text = await section(await app_on(kind, script))
    assert text.startswith("In a sample of 2,000 rows, most frequent first. Other rows may hold other values:")
    assert "- channel: 'web'" in text
    assert not states or f"- state: {states}\n" in text


async def test_the_values_are_the_same_whatever_other_tenants_hold(app_on, kind):
    """The twins differ in how many rows others have, in where those lie, and in whether there are statistics."""

    def script(seed, others):
        chance = random.Random(seed)
        own = [(3 * n, 7, n // 700, "web") for n in range(1, 2501)] + [(90_000, 7, 9, "late"), (90_003, 5, 1, "few")]
        own += [(100_000 + n, 4, n // 2000, "new") for n in range(2100)]
        rows = own + [(3 * n + 1, 8, chance.randint(10, 99), f"seed{seed}") for n in range(others)]
        chance.shuffle(rows)
        tables = {"plain": "id integer PRIMARY KEY", "indexed": "id integer PRIMARY KEY", "keyless": "id integer"}
        tables["keyless_indexed"] = "id integer"
        return (
            "".join(
                f"CREATE TABLE {t} ({id}, tenant integer, state integer, channel text);" for t, id in tables.items()
            )
            + f"INSERT INTO plain VALUES {', '.join(map(str, rows))};"
            + "".join(f"INSERT INTO {table} SELECT * FROM plain;" for table in [*tables][1:])
            + "CREATE INDEX one ON indexed (tenant); CREATE INDEX two ON keyless_indexed (tenant);"
            + ("ANALYZE" if others else "SELECT 1")
        )

    found = []
    for seed, others in ((1, 0), (2, 9000)):
        app = await app_on(kind, script(seed, others), SCOPE)
        found.append(
            {
                (table, tenant): await section(app.session(attributes={"tenant": tenant}), table)
                for table in ("plain", "indexed", "keyless", "keyless_indexed")
                for tenant in (7, 5, 4, 6, None)
            }
        )
    ours, theirs = found
    assert ours == theirs
    assert ours["plain", 7].startswith("In a sample of 2,000 of this user's rows with id up to 20,000")
    assert ours["plain", 5].startswith("Not known: only rows with id up to 20,000 are sampled")
    assert ours["indexed", 7] == ours["plain", 7]
    assert ours["indexed", 4].startswith("In a sample of 500 of this user's rows, most")
    for table in ("indexed", "keyless_indexed"):
        assert ours[table, 5].startswith("In all 1 row that this user may see")
        assert ours[table, 6] == ours[table, None] == ""
    assert ours["keyless", 5].startswith("Not sampled, since no index finds")
    assert ours["keyless_indexed", 7].startswith("Not sampled, since there are many rows")
