from tests.support.results import refused


async def test_a_column_that_a_scope_is_generated_from_cannot_be_edited(writable, kind):
    script = """CREATE TABLE t (id int PRIMARY KEY, code text,
        region text GENERATED ALWAYS AS (substr(code, 1, 2)) STORED);
        INSERT INTO t (id, code) VALUES (1, 'eu-1')"""
    app = await writable(kind, script, 'scope = { t = "region = :region" }')
    ann = app.session(user="ann", attributes={"region": "eu"})
    assert "who may see" in await refused(ann, "Edit", path="/t/1/code", old_string="eu", new_string="us")
