"""Partitions, PostGIS, and a database with no encoding."""

import json
import random
import struct
from pathlib import Path

import pytest

from tenfold import ConfigError
from tests.support.results import listed, ok, refused, rows_of

PARTITIONED = """
CREATE TABLE customers (id integer PRIMARY KEY, name text, tenant integer);
CREATE TABLE staff (id integer PRIMARY KEY);
CREATE TABLE payments (id integer, year integer, customer integer, actor integer, PRIMARY KEY (year, id))
    PARTITION BY LIST (year);
CREATE TABLE payments_24 (actor integer REFERENCES staff, customer integer REFERENCES customers,
    year integer NOT NULL, id integer NOT NULL UNIQUE);
ALTER TABLE payments ATTACH PARTITION payments_24 FOR VALUES IN (24);
CREATE TABLE payments_25 PARTITION OF payments FOR VALUES IN (25) PARTITION BY HASH (id);
CREATE TABLE payments_25a PARTITION OF payments_25 (FOREIGN KEY (customer) REFERENCES customers,
    FOREIGN KEY (actor) REFERENCES customers) FOR VALUES WITH (MODULUS 1, REMAINDER 0);
CREATE TABLE receipts (id integer PRIMARY KEY, year integer, payment integer, old integer REFERENCES payments_24 (id),
    FOREIGN KEY (year, payment) REFERENCES payments_24 (year, id));
INSERT INTO customers VALUES (1, 'Ann', 7), (2, 'Bob', 8);
INSERT INTO payments VALUES (1, 24, 1, NULL), (1, 25, 2, NULL);
"""
PLACES = """
CREATE SCHEMA extensions; CREATE EXTENSION postgis SCHEMA {schema};
CREATE TABLE places (id integer PRIMARY KEY, name text, geom {schema}.geometry(Point, 4326), area {schema}.geography,
    shape {schema}.geometry);
INSERT INTO places VALUES (1, 'Bund', 'POINT(121.49 31.24)', 'LINESTRING(0 0,1 1)', 'POINT Z (1 2 3)');
CREATE VIEW shapes AS SELECT shape FROM places;
"""


async def test_foreign_keys_of_partitions_are_the_parents(app_on):
    app = await app_on("postgres", PARTITIONED)
    assert "customer: 2 → Bob (/customers/2)" in await ok(app, "Read", path="/payments/25,1")
    assert "referenced by: payments" in await ok(app, "Read", path="/customers/1")
    # The partitions disagree about `actor`, and `id` alone is unique only within one of them.
    assert (
        (await ok(app, "Read", path="/payments/_schema.md"))
        .partition("\n\n## Common values")[0]
        .endswith("## Links\n- customer → /customers (id)\n\n## Referenced by\n- /receipts (year, payment) → year, id")
    )


async def test_a_scope_goes_through_the_foreign_keys_of_partitions(app_on):
    config = 'scope = { customers = "tenant = 7", payments = { through = "customers" } }'
    assert await listed(await app_on("postgres", PARTITIONED, config), "/payments") == [
        "/payments/_schema.md",
        "/payments/24,1",
    ]


@pytest.mark.parametrize(("schema", "config"), [("public", ""), ("extensions", 'scope = { places = "id = 1" }')])
async def test_a_geometry_is_shown_as_well_known_text(app_on, schema, config):
    app = await app_on("postgres", PLACES.format(schema=schema), config)
    assert (await ok(app, "Read", path="/places/1")).split("\n")[3:] == [
        "geom: SRID=4326;POINT(121.49 31.24)",
        "area: SRID=4326;LINESTRING(0 0,1 1)",
        "shape: POINT Z (1 2 3)",
    ]
    assert "POINT Z (1 2 3)" in await ok(app, "Read", path="/shapes/_rows.tsv")
    assert (await ok(app, "Grep", pattern="linestring")).startswith("/places/1/area:1: SRID=4326;LINESTRING")
    result = await ok(app, "QueryData", sql=f"SELECT {schema}.ST_AsGeoJSON(geom) FROM places")
    assert json.loads(rows_of(result)[1][0]) == {"type": "Point", "coordinates": [121.49, 31.24]}
    estimate = f"SELECT {schema}.ST_EstimatedExtent('places', 'geom')"  # from statistics, which no scope covers
    assert "Refused" in await refused(app, "QueryData", sql=estimate)


async def test_a_geometry_keeps_every_digit_and_its_mask_and_can_be_edited(new_database, open_app):
    database, seeded = new_database("postgres", PLACES.format(schema="public")), random.Random(4)
    numbers = [seeded.uniform(-1, 1) * 10 ** seeded.randrange(-20, 20) for _ in range(400)]
    line = struct.pack(f"<BII{len(numbers)}d", 1, 2, len(numbers) // 2, *numbers).hex()
    database.run(f"UPDATE places SET shape = '{line}'")
    app = await open_app(database.url, f'publish_url = "{database.url}"\nmask = {{ "places.area" = "redact" }}')
    text = await ok(app, "Read", path="/places/1/shape")
    assert [*map(float, text.removeprefix("LINESTRING(").removesuffix(")").replace(",", " ").split())] == numbers
    assert "LINESTRING(0 0" not in await ok(
        app, "QueryData", sql="SELECT ST_AsText(area), ST_AsGeoJSON(p) FROM places p"
    )

    await ok(app, "Edit", path="/places/1/geom", old_string="31.24", new_string="31.25")
    [change] = await app.changes.list()
    await app.changes.publish(change.id)
    assert database.run("SELECT ST_AsEWKT(geom) FROM places") == [("SRID=4326;POINT(121.49 31.25)",)]


@pytest.mark.parametrize("pooled", [False, True], ids=["direct", "through pgbouncer"])
async def test_bytes_that_are_not_utf8_are_escaped_in_a_sql_ascii_database(postgres, open_app, pooled):
    script = r"""CREATE TABLE t (code text PRIMARY KEY, name text, note text); COMMENT ON TABLE t IS E'caf\351s';
        INSERT INTO t VALUES ('a', E'Jos\351', '张伟'), (E'\344', 'Bob', 'x'), ('z', 'Zoë', 'x')"""
    url = postgres.create(script, "ENCODING 'SQL_ASCII' TEMPLATE template0")
    with postgres.pgbouncer() as port:
        app = await open_app(url.replace(str(postgres.port), str(port)) if pooled else url, f'publish_url = "{url}"')
        assert r"/t/  caf\xe9s" in await ok(app, "List")
        assert (await ok(app, "List", path="/t")).split("\n")[1:] == [r"/t/a  Jos\xe9", "/t/z  Zoë", "/t/%E4  Bob"]
        assert await listed(app, "/t", limit=1) == ["/t/_schema.md", "/t/a", "/t/z", "/t/%E4"]
        assert await ok(app, "Read", path="/t/%E4/name") == "Bob"
        assert (await ok(app, "Grep", pattern="jos|张", path="/t/a")).split("\n")[:2] == [
            r"/t/a/name:1: Jos\xe9",
            "/t/a/note:1: 张伟",
        ]
        sql = "SELECT name FROM t WHERE note = '张伟'"
        assert await ok(app, "QueryData", sql=sql) == "name\n" + r"Jos\xe9"
        await ok(app, "QueryData", sql=sql, save_to="t.csv")
        assert Path("files/t.csv").read_text("utf-8").split() == ["name", r"Jos\xe9"]

        await ok(app, "Edit", path="/t/%E4/name", old_string="Bob", new_string="Björn")
        await ok(app, "Edit", path="/t/a/name", old_string="Jos", new_string="Mr Jos")
        for change in await app.changes.list():
            await app.changes.publish(change.id)
        assert rows_of(await ok(app, "QueryData", sql="SELECT name::bytea FROM t WHERE code <> 'z' ORDER BY code")) == [
            ("name",),
            ("\\x" + "Mr José".encode("latin-1").hex(),),
            ("\\x" + "Björn".encode().hex(),),
        ]


async def test_a_key_of_only_some_partitions_scopes_the_table_only_if_the_operator_names_it(app_on, open_app, tenfold):
    script = f"{PARTITIONED} CREATE TABLE payments_26 PARTITION OF payments FOR VALUES IN (26)"
    scope = 'scope = {{ customers = "tenant = 7", "{}" = {{ through = "customers" }} }}'
    app = await app_on("postgres", script, scope.format("payments"))
    assert "/customers (id) (declared by only some partitions)" in await ok(app, "Read", path="/payments/_schema.md")
    assert "only some of its partitions declare" in tenfold("doctor").stdout
    with pytest.raises(ConfigError, match="only some of its partitions have that foreign key"):
        await open_app(app.database.url, scope.format("pay*"))
