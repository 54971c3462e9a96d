import json
import random

import pytest

from tenfold.engine.tokens import estimate_tokens
from tests.support.results import NEXT, ok, refused, whole_text


async def test_definitions_are_flat_and_cannot_be_changed_from_outside(open_app, shop):
    app = await open_app(shop)
    before = json.dumps(app.tools())
    assert [
        tool["name"] for tool in app.tools()
    ] == "List Read Grep Edit Write Skill QueryData WebSearch WebFetch RunWorkflow".split()
    assert len(before) <= 5000
    for tool in app.tools():
        assert set(tool["input_schema"]) <= {"type", "properties", "required"}
        tool["input_schema"]["properties"].clear()
    assert json.dumps(app.tools()) == before


async def test_arguments_are_taken_as_models_write_them(open_app, shop):
    app = await open_app(shop)
    assert await ok(app, "Read", file_path="tenants/2/name/", offset="1", limit=None) == "十方茶铺"
    assert (
        await ok(app, "Grep", pattern=1042, path="/orders", ignore_case="false", glob="") == "/orders/1042/id:1: 1042"
    )


@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        ("Reed", {}, "Did you mean Read?"),
        ("Read", {}, "needs the argument 'path'"),
        ("Read", {"pth": "/"}, "Did you mean path?"),
        ("Read", {"path": ["/"]}, "path must be a string"),
        ("Read", {"path": "/reports/1/body", "offset": 999}, "there are 17 lines"),
        ("Read", {"path": "/reports/1/body", "column": 999}, "ends before column"),
        ("List", {"limit": 0}, "from 1 up"),
        ("List", {"path": "/orders", "cursor": "/tickets/1"}, "not from a listing of /orders"),
        ("Grep", {"pattern": "a", "mode": "all"}, "one of lines, files, count"),
        ("Grep", {"pattern": "a", "cursor": "abc"}, "not a Grep cursor"),
        ("Grep", {"pattern": "a", "path": "/orders", "cursor": "/tickets/1:end"}, "not from a search of /orders"),
    ],
)
async def test_a_bad_call_says_what_to_change(open_app, shop, tool, arguments, message):
    assert message in await refused(await open_app(shop), tool, **arguments)


async def test_no_arguments_cause_an_internal_error_or_pass_the_budget(app_on, kind, tmp_path):
    app = await app_on(
        kind,
        "CREATE TABLE t (id integer PRIMARY KEY, s text); INSERT INTO t VALUES (1, 'a\nb');"
        "CREATE VIEW v AS SELECT s FROM t",
        "[limits]\nresult_tokens = 500",
    )
    await ok(app, "QueryData", sql="SELECT 1", save_to="a.csv")
    seeded = random.Random(5)
    segments = ["t", "t", "v", "1", "1", "s", "_schema.md", "_rows.tsv", "_null", "workspace", "a.csv", "README.md"]
    segments += ["*", "**", "{a,b", "[", "%", "%00", "\0", "..", "长" * 300, "\ud800"]

    def value(name, schema):
        if seeded.random() < 0.05:
            return seeded.choice([None, True, -1, 1.5, 10**30, [], {}])
        if schema["type"] != "string" or "enum" in schema:
            return seeded.choice(schema.get("enum", [0, 1, 2, 10**12] if schema["type"] == "integer" else [True]))
        path = "/" + "/".join(seeded.choices(segments, k=seeded.randrange(4)))
        choices = {"cursor": [path, f"{path}:1", f"{path}:end"], "pattern": ["a", ".", path], "sql": ["SELECT 1", path]}
        return seeded.choice(choices.get(name, [path, path, path[1:]]))

    for _ in range(4000):
        tool = seeded.choice(app.tools())
        schema = tool["input_schema"]
        wanted = (name for name in schema["properties"] if name in schema.get("required", ()) or seeded.random() < 0.4)
        arguments = {name: value(name, schema["properties"][name]) for name in wanted}
        if tool["name"] == "WebSearch":
            arguments.pop("query", None)  # it would wait its turn to be sent
        text = (await app.call(tool["name"], arguments)).text
        assert "internal error" not in text, (tool["name"], arguments)
        assert estimate_tokens(text) <= 500


async def test_whatever_is_over_budget_is_spilled_whole(app_on):
    app = await app_on("postgres", "SELECT 1", "[limits]\nresult_tokens = 500")
    message = await refused(app, "QueryData", sql="SELECT (repeat('错', 9000) || 'end')::int")
    assert estimate_tokens(message) <= 500
    assert message.startswith("invalid input syntax")
    assert "错" * 9000 + "end" in await whole_text(app, budget=500, **json.loads(NEXT.search(message)[2]))


async def test_the_budget_shrinks_with_the_models_window(open_app, shop):
    large, small = await open_app(shop), await open_app(shop, model="local")
    sizes = [estimate_tokens(await ok(app, "QueryData", sql="SELECT * FROM tickets")) for app in (large, small)]
    assert sizes[1] <= 1024 < 5000 < sizes[0] <= 10_000
