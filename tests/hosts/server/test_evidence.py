import json


def evidence_in(events):
    return [event["evidence"] for event in events if event["type"] == "reply" and event.get("evidence")]


def test_an_answers_event_has_its_evidence_and_a_link_tells_nothing_of_subagents(team):
    served = team()
    sql = "SELECT count(*) FROM products WHERE name <> 'private'"
    brief = f"QueryData {json.dumps({'sql': sql})}"
    session = served.amy.say('Read {"path": "/products/1"}')
    first = evidence_in(data for name, data, _ in served.amy.events(session) if name == "reply")
    assert first[0]["citations"] == [{"path": "/products/1", "seen": True}]

    last = served.amy.settled(session)["events"][-1]["position"]
    served.amy.say("Is it /products/1 or /products/2?", session)
    events = served.amy.events(session, params={"after": last})
    second = evidence_in(data for name, data, _ in events if name == "reply")
    assert [each["seen"] for each in second[0]["citations"]] == [True, False]
    assert evidence_in(served.amy.settled(session)["events"]) == first + second

    served.amy.do("POST", "/files", params={"name": "brief.md"}, content=f"{brief}\n[Attached".encode())
    served.amy.say('RunWorkflow {"path": "subagent", "args": {"brief_path": "brief.md"}}', session)
    own = evidence_in(served.amy.settled(session)["events"])
    assert [query["sql"] for query in own[-1]["queries"]] == [sql]
    shared = served.abe.do("GET", f"/shared/{served.amy.do('PUT', f'/sessions/{session}/share')['share']}")
    *earlier, delegated = evidence_in(shared["events"])
    assert (earlier, delegated["queries"]) == (own[:-1], [])
    assert "private" not in json.dumps(shared)
