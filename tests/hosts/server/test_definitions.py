"""A definition reaches every tenant, so one tenant's reviewer cannot publish it."""

from pathlib import Path


def test_only_an_admin_publishes_or_rolls_back_a_definition_under_scopes(team):
    people, file = team(), Path("definitions/big.sql")
    sql = "-- Big orders.\nSELECT id FROM orders WHERE total > 30000"
    people.amy.do("POST", "/tools/Write", {"path": "/definitions/big.sql", "content": sql})
    [change] = people.rae.do("GET", "/changes")
    assert (change["kind"], people.zed.do("GET", "/changes")) == ("definition", [])
    route = f"/changes/{change['id']}"

    refusal = people.rae.post(f"{route}/publish")
    assert (refusal.status_code, "only an admin" in refusal.text, file.exists()) == (403, True, False)
    assert people.zed.post(f"{route}/publish").status_code == 404
    people.root.do("POST", f"{route}/publish")
    assert people.rae.post(f"{route}/rollback").status_code == 403
    assert file.read_text() == sql
    read = {"path": "/history/definitions/big.sql"}
    own, others = (str(each.do("POST", "/tools/Read", read)) for each in (people.rae, people.zed))
    assert ("for amy" in own, "amy" in others, "Big orders" in others) == (True, False, True)
    people.root.do("POST", f"{route}/rollback")
    assert not file.exists()
