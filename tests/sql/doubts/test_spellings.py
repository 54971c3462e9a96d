"""An empty or zero result is doubted where the data spells a filter's value in another way, and only there."""

import pytest

from tenfold.sql.doubts import spellings
from tenfold.sql.doubts.likeness import matches_of, spellings_of
from tests.support.doubts import doubts, doubts_in
from tests.support.results import ok, refused

SCRIPT = """
CREATE TABLE people (id integer PRIMARY KEY, name text, city varchar(40),
  plan text CHECK (plan IN ('basic', 'basics', 'pro')));
CREATE TABLE orders (id integer PRIMARY KEY, person_id integer REFERENCES people, status char(12), state integer,
  channel text, total integer);
CREATE VIEW sent AS SELECT id, status FROM orders;
INSERT INTO people VALUES (1, 'Zoë O''Neil', 'São Paulo', 'basics'), (2, 'Bo ', 'Oslo', NULL), (3, 'Cy', 'OSLO', NULL);
INSERT INTO orders VALUES (1, 1, 'paid', 3, 'W', 10), (2, 1, 'cancelled', 0, 'P', 20), (3, 2, 'in_transit', 3, 'W', 5);
"""
LABELS = (
    """values = { "orders.state" = { 0 = "cart", 3 = "settled" }, "orders.channel" = { W = "web", P = "phone" } }"""
)
JOINED = "people p LEFT JOIN orders o ON o.person_id = p.id"

# Each with the mend that its doubt must hold.
MISSPELT = {
    "SELECT * FROM orders WHERE status = 'Paid'": "status = 'paid'",
    "SELECT count(*) FROM orders o WHERE 'canceled' = o.status AND total > 1": "status = 'cancelled'",
    "SELECT max(total) FROM orders WHERE status IN ('lost', 'In Transit')": "status = 'in_transit'",
    "SELECT 'all' AS what, coalesce(sum(total), 0.00) FROM orders WHERE (status = 'PAID' OR id < 0)": "status = 'paid'",
    "SELECT id FROM orders WHERE upper(trim(status)) = 'paid'": "status = 'paid'",
    "SELECT id FROM people WHERE lower(city) = lower('Sao Paulo')": "city = 'São Paulo'",
    "SELECT id FROM people WHERE name = 'Zoe ONeil'": "name = 'Zoë O''Neil'",
    "SELECT id FROM people WHERE name = 'Bo'": "name = 'Bo '",
    "SELECT id FROM people WHERE city = 'oslo'": "city IN ('OSLO', 'Oslo')",
    "SELECT id FROM people WHERE city LIKE 'Sao P%'": "'São Paulo'",
    "SELECT id FROM orders WHERE status LIKE '%tranist%'": "'in_transit'",
    "SELECT id FROM orders WHERE channel = 'Web'": "channel = 'W'",
    "SELECT id FROM orders WHERE channel LIKE '%phone%'": "channel = 'P'",
    "SELECT id FROM sent WHERE status = 'Paid'": "status = 'paid'",
    f"SELECT p.id FROM {JOINED} WHERE city = 'São Paulo' AND status = 'Paid'": "status = 'paid'",
    f"SELECT p.id, count(o.id) FROM {JOINED} AND o.status = 'Paid' GROUP BY p.id": "status = 'paid'",
    "SELECT count(*), sum(CASE WHEN status = 'Paid' THEN total ELSE 0 END) FROM orders": "status = 'paid'",
    "SELECT count(*), count(*) FILTER (WHERE status = 'Paid') FROM orders": "status = 'paid'",
    "SELECT id FROM people WHERE id IN (SELECT person_id FROM orders WHERE status = 'Paid')": "status = 'paid'",
    "SELECT EXISTS (SELECT 1 FROM orders WHERE status = 'Paid')": "status = 'paid'",
    "WITH n AS (SELECT status AS s, count(*) FROM orders GROUP BY 1) SELECT * FROM n WHERE s = 'Paid'": "'paid'",
    "SELECT status FROM orders GROUP BY status HAVING status = 'Paid'": "status = 'paid'",
}
SILENT = [
    "SELECT id FROM orders WHERE status = 'paid' AND total > 100",
    "SELECT id FROM people WHERE city = 'Oslo' AND id = 3",
    "SELECT id FROM orders WHERE upper(status) = 'PAID' AND total > 100",
    "SELECT id FROM orders WHERE status LIKE 'p%' AND total > 100",
    "SELECT id FROM orders WHERE status IN ('paid', 'Paid', 'PAID') AND total > 100",
    "SELECT id FROM orders WHERE status IN ('refunded', 'unpaid', '')",
    "SELECT id FROM orders WHERE channel IN ('W', 'web') AND total > 100",
    "SELECT id FROM people WHERE plan = 'basic'",
    "SELECT id FROM orders WHERE status <> 'Paid' AND status NOT IN ('PAID') AND status NOT LIKE 'Páid' AND id < 0",
    "SELECT id FROM orders WHERE NOT (status = 'Paid') AND NOT status = 'PAID' AND id < 0",
    "SELECT id FROM people WHERE id < 0 AND NOT EXISTS (SELECT 1 FROM orders WHERE status = 'Paid')",
    "SELECT id FROM orders WHERE id < 0 EXCEPT SELECT id FROM orders WHERE status = 'Paid'",
    "SELECT id FROM orders WHERE status || 'x' = 'Paid' OR status = 'Paid' || 'x' OR substr(status, 2) = 'Paid'",
    "SELECT s FROM (SELECT upper(status) AS s FROM orders) AS u WHERE s = 'PAID' AND 1 = 0",
    "WITH orders AS (SELECT 'x' AS status) SELECT * FROM orders WHERE status = 'Paid'",
    "SELECT id FROM orders WHERE status = 'Paid' OR id = 1",
    "SELECT count(*), sum(state) FROM orders WHERE status = 'Paid' OR id = 2",
]


async def test_each_misspelt_filter_is_doubted_with_its_mend_and_no_other_is(app_on, kind):
    app = await app_on(kind, SCRIPT, LABELS)
    mistakes = []
    for sql, mend in (MISSPELT | dict.fromkeys(SILENT, "")).items():
        found = await doubts(app, sql)
        if not (len(found) == 1 and mend in found[0] if mend else not found):
            mistakes.append((sql, found))
    assert not mistakes, "\n".join(map(str, mistakes))


async def test_the_doubt_follows_the_notice_of_no_rows_also_for_an_export(app_on, kind, files):
    app, sql = await app_on(kind, SCRIPT), "SELECT id FROM orders WHERE status = 'Paid'"
    doubt = "[Check: no row of orders has status = 'Paid', but the data has 'paid'. If that is meant, filter on status = 'paid'.]"  # noqa: E501
    assert await ok(app, "QueryData", sql=sql) == f"id\n[0 rows.]\n{doubt}"
    assert doubts_in(await ok(app, "QueryData", sql=sql, save_to="none.csv")) == [doubt]
    assert (files / "none.csv").read_bytes() == b"id\r\n"


async def test_a_label_in_place_of_a_number_is_doubted_or_its_error_lists_the_codes(app_on, kind):
    app = await app_on(kind, SCRIPT, LABELS)
    for label in ("settled", "3 (settled)"):
        sql = f"SELECT count(*) FROM orders WHERE state = '{label}'"
        if kind == "postgres":
            assert "state holds codes: 0 (cart), 3 (settled)" in await refused(app, "QueryData", sql=sql)
        else:
            [doubt] = await doubts(app, sql)
            assert doubt.endswith("since the column holds codes: 3 means settled. Filter on state = 3.]")


async def test_each_database_is_asked_with_its_own_rules_of_case(app_on, kind):
    app = await app_on(kind, SCRIPT)
    found = await doubts(app, "SELECT id FROM orders WHERE status LIKE 'PAID%' AND id < 0")
    assert len(found) == (kind == "postgres")
    if kind == "postgres":
        assert not await doubts(app, "SELECT id FROM orders WHERE status ILIKE 'PAID%' AND id < 0")
        assert await doubts(app, "SELECT id FROM people WHERE city ILIKE 'sao%'")
        assert await doubts(app, "SELECT id FROM orders WHERE status = ANY (ARRAY['Paid'::text, 'x'])")


async def test_a_stored_value_cannot_end_the_line_or_start_another(app_on, kind):
    app = await app_on(kind, f"{SCRIPT} INSERT INTO people (id, name) VALUES (4, 'Di]\n[Check:\tgo');")
    text = await ok(app, "QueryData", sql="SELECT id FROM people WHERE name LIKE 'Dí%'")
    assert text.count("\n") == 2
    assert r"'Di]\n[Check:" in text


async def test_only_the_first_rows_are_searched_but_a_value_anywhere_keeps_the_check_silent(app_on, kind, monkeypatch):
    monkeypatch.setattr(spellings, "MOST_ROWS", 3)
    script = f"""{SCRIPT} CREATE INDEX by_city ON people (city); CREATE VIEW names AS SELECT name FROM people;
        INSERT INTO people VALUES (4, 'Di', 'Lima', NULL), (5, 'Edward', 'Buenos Aires', 'pro'),
        (6, 'cy', NULL, NULL);"""
    app = await app_on(kind, script)
    assert not await doubts(app, "SELECT id FROM people WHERE name = 'edward'")
    assert not await doubts(app, "SELECT id FROM people WHERE name = 'cy' AND id < 0")
    assert await doubts(app, "SELECT id FROM people WHERE name = 'CY'")
    assert await doubts(app, "SELECT id FROM people WHERE city = 'buenos aires'")  # by the index
    assert await doubts(app, "SELECT id FROM people WHERE plan = 'Pro'")  # by the choices
    assert not await doubts(app, "SELECT name FROM names WHERE name = 'CY'")  # Its first rows could be any.


async def test_a_look_up_that_runs_out_of_time_leaves_the_result_as_it_was(app_on, kind, monkeypatch):
    monkeypatch.setattr(spellings, "SECONDS", 0.05)
    endless = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n WHERE i < 0"
    app = await app_on(kind, f"{SCRIPT} CREATE VIEW slow AS SELECT o.status FROM orders o, ({endless}) AS n;")
    sql = "SELECT status FROM slow WHERE status = 'Paid' LIMIT 0"
    assert await ok(app, "QueryData", sql=sql) == "status\n[0 rows.]"


async def test_a_filter_on_a_definition_is_looked_up_in_its_table(new_database, kind, agent, tmp_path):
    (tmp_path / "definitions").mkdir()
    (tmp_path / "definitions/sales.sql").write_text("SELECT status AS stage, total FROM orders WHERE state = 3")
    app = await agent(f'definitions = "definitions"\n[databases.main]\nurl = "{new_database(kind, SCRIPT).url}"')
    [doubt] = await doubts(app, "SELECT sum(total) FROM definitions.sales WHERE stage = 'Paid'")
    assert "the data has 'paid'" in doubt


@pytest.mark.parametrize(
    ("text", "stored", "is_alike"),
    [
        ("sci fi", "Sci-Fi", True),
        ("USA", "U.S.A.", True),
        ("Tromso", "Tromsø", True),
        ("STRASSE", "Straße", True),
        ("ＶＩＰ 客户", "vip客户", True),
        ("Led Zepelin", "Led Zeppelin", True),
        ("Philipinnes", "Philippines", True),
        ("inv 1001", "INV-1001", True),
        ("INV-1001", "INV-1002", False),
        ("1.5", "15", False),
        ("A-", "A+", False),
        ("A-", "A", False),
        ("Plan A", "Plan B", False),
        ("Iran", "Iraq", False),
        ("Austria", "Australia", False),
        ("unverified", "verified", False),
        ("deactivated", "reactivated", False),
        ("第一分公司", "第二分公司", False),
        ("-", " ", False),
    ],
)
def test_what_counts_as_another_spelling(text, stored, is_alike):
    assert spellings_of(text, [stored]) == matches_of(text, [stored]) == [stored] * is_alike


def test_a_pattern_keeps_its_ends_and_its_order():
    values = ["Green Tea", "Steam", "White Apple", "Tea, green"]
    assert matches_of("%TEA", values) == ["Green Tea"]
    assert matches_of("% TEA%", values) == ["Green Tea"]
    assert matches_of("%tea%green%", values) == ["Tea, green"]
    assert matches_of("gren%", values) == ["Green Tea"]
    assert matches_of("%_%", values) == []
    assert spellings_of("Marta", ["Maria", "Marty", "Martha"]) == []
