"""The evidence for an answer, on the command line."""

import json
from pathlib import Path

import pytest

from tenfold.demo.shop import build_demo
from tenfold.hosts.evaluation.questions import read_questions
from tenfold.hosts.evaluation.results import Results
from tests.support.provider import chat

SQL = "SELECT total FROM orders WHERE id = 1042"
ANSWER = "It was $87.80 (/orders), not 4,321 (/invoices/7\x1b[2J)."
SHOWN = """\
Evidence: 1 of 2 citations seen · 1 of 2 figures found in a result or question · 1 query
Cited, but not seen in a result: /invoices/7
Not found in a result: 4,321
"""


@pytest.fixture
def at_the_shop(provider, tmp_path, monkeypatch):
    monkeypatch.chdir(build_demo(tmp_path / "shop").parent)
    provider.respond = lambda body: (
        chat(ANSWER) if body["messages"][-1]["role"] == "tool" else chat(calls=[("QueryData", {"sql": SQL})])
    )


@pytest.mark.usefixtures("at_the_shop")
def test_ask_chat_and_a_stored_session_show_the_evidence(tenfold):
    asked = tenfold("ask", "How much?", "--model", "openai:m", "--session", "s")
    assert SHOWN in asked.stderr
    assert "Evidence" not in asked.stdout
    assert SHOWN in tenfold("chat", "--model", "openai:m", stdin="How much?\n").stderr
    assert SHOWN in tenfold("sessions", "show", "s").stderr

    fields = json.loads(tenfold("ask", "How much?", "--model", "openai:m", "--json").stdout)
    assert fields["citations"] == [{"path": "/orders", "seen": True}, {"path": "/invoices/7", "seen": False}]
    assert (fields["unsupported"], fields["queries"][0]["sql"]) == (["4,321"], SQL)


@pytest.mark.usefixtures("at_the_shop")
def test_eval_counts_what_no_result_showed_and_opens_older_results(tenfold):
    Path("q.jsonl").write_text('{"question": "How much?", "expect": "87.8"}')
    [row] = json.loads(tenfold("eval", "q.jsonl", "--model", "openai:m", "--json").stdout)
    assert (row["right"], row["unseen_citations"], row["unsupported_figures"]) == (1, 1, 1)

    attempt = json.loads(Path("q.results.jsonl").read_text("utf-8"))
    assert (attempt["unseen"], attempt["unsupported"]) == (["/invoices/7"], ["4,321"])
    released = (
        "key model surface line kind question missing answer status reason calls input_tokens output_tokens seconds"
    )
    Path("old.jsonl").write_text(json.dumps({name: attempt[name] for name in released.split()}))
    assert Results(Path("old.jsonl")).finished[attempt["key"]].answer == ANSWER


@pytest.mark.usefixtures("at_the_shop")
def test_eval_can_go_without_definitions_and_asks_again_when_one_changes(tenfold, provider):
    prompts, respond = [], provider.respond
    provider.respond = lambda body: prompts.append(body["messages"][0]["content"]) or respond(body)
    Path("q.jsonl").write_text('{"question": "How many?", "sql": "SELECT count(*) FROM definitions.regulars"}')
    Path("tenfold.toml").write_text(
        'definitions = "definitions"\n[databases.main]\nurl = "shop.db"\nnotes = {orders = "Pence."}'
    )

    def prompt_of(*options):
        prompts.clear()
        tenfold("eval", "q.jsonl", "--model", "openai:m", *options)
        return "".join(prompts)

    whole, bare = prompt_of(), prompt_of("--no-definitions")
    assert [(word in whole, word in bare) for word in ("regulars", "Pence", "orders")] == [(1, 0), (1, 0), (1, 1)]
    assert Path("q.no-definitions.results.jsonl").exists()
    assert prompt_of() == ""
    with Path("definitions/revenue.sql").open("a") as file:
        file.write("\n")
    assert prompt_of() == whole


@pytest.mark.usefixtures("at_the_shop")
def test_eval_asks_again_when_dbt_describes_a_column_anew(tenfold, provider):
    asked, respond = [], provider.respond
    provider.respond = lambda body: asked.append(body) or respond(body)
    Path("q.jsonl").write_text('{"question": "How many?", "expect": "3"}')
    Path("tenfold.toml").write_text('[databases.main]\nurl = "shop.db"\ndbt = "manifest.json"')

    def asks_with(description):
        node = {"resource_type": "model", "name": "orders", "columns": {"id": {"description": description}}}
        metadata = {"dbt_schema_version": "/dbt/manifest/v12.json"}
        Path("manifest.json").write_text(json.dumps({"metadata": metadata, "nodes": {"model.shop.orders": node}}))
        asked.clear()
        tenfold("eval", "q.jsonl", "--model", "openai:m")
        return bool(asked)

    assert [asks_with("Its number."), asks_with("Its number."), asks_with("Never reused.")] == [True, False, True]


@pytest.mark.parametrize("last_row", [",Total,,15", "Grand Total:,,,15", ",合计,1,15"])
def test_a_spreadsheets_totals_row_is_no_question(last_row):
    rows = "kind,question,sql,expect\ntotal,How many?,,15\n,Total,SELECT 1,\n"
    Path("q.csv").write_text(rows + last_row, "utf-8")
    assert [question.line for question in read_questions(Path("q.csv"))] == [2, 3]
