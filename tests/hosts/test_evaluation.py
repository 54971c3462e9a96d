import json
import random
import re
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

import pytest

from tenfold import ConfigError
from tenfold.demo.shop import build_demo
from tenfold.hosts.evaluation.questions import read_questions
from tenfold.hosts.evaluation.scoring import missing
from tests.support.provider import Response
from tests.support.serving import obedient

ROOT = Path(__file__).parents[2]
REFUNDED = "SELECT count(*) FROM orders WHERE status = 'refunded'"


@pytest.fixture
def evaluate(tenfold, provider, tmp_path, monkeypatch):
    """On the demo shop, with a model that makes the call that it is asked to, and repeats the result."""
    monkeypatch.chdir(build_demo(tmp_path / "shop").parent)
    provider.respond = obedient

    def run(questions, *options, code=0):
        Path("q.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in questions))
        return tenfold("eval", "q.jsonl", "--model", "openai:m", *options, code=code)

    return run


def calling(tool, **arguments):
    return f"{tool} {json.dumps(arguments)}"


def results():
    return [json.loads(line) for line in Path("q.results.jsonl").read_text("utf-8").splitlines()]


@pytest.mark.parametrize(
    ("expected", "answer"),
    [
        ("1200", "It was RMB1,200."),
        ("12.3456", "About 12.35"),
        ("0.25", "25%"),
        ("-40", "-$40"),
        ("3", "There are three."),
        ("5", "见/orders/3，共5个"),
        ("42", "42. That is all."),
        ("2024", "In March 2024"),
        ("2025-03-05", "On March 5th, 2025"),
        ("2025-03-05 00:00:00", "2025年3月5日"),
        ("Marketing|1200|Jane|2020.5", "Marketing 1200, Jane 2020.50"),
        ("Taster's Box", "the **taster’s box**"),
        ("true", "Yes, it is."),
        ("25/03/2025 14:30", "On March 25, 2025 at 2:30 PM"),
        ("2025-03-25|2025-03-28", "25/03/2025-28/03/2025"),
        ("2025-04-03", "03/04/2025"),
        ("25-Mar|03/2025|March", "March 25, 2025"),
        ("45741", "March 25, 2025"),
        ("1,234.5|1234,5|1.234,5|1\xa0234,50 €|$1,234.50", "1234.5"),
        ("(40.25)|40.25-|7.5%", "-40.25, or 0.075"),
        ("12", "In March 12 orders came."),
    ],
)
def test_a_value_counts_however_it_is_written(expected, answer):
    assert missing(expected.split("|"), answer) == []


@pytest.mark.parametrize(
    ("expected", "answer"),
    [
        ("146", "1146"),
        ("146", "See /orders/146"),
        ("1000", "1,001"),
        ("12.3456", "12"),
        ("40", "-40"),
        ("2", "1. Ann\n2. Bo"),
        ("3", "On 2025-03-05"),
        ("1,200", "1.2"),
        ("007", "7"),
        ("25", "On 25/03/2025"),
        ("2025-03-25 14:30", "3/25/2025 2:30 AM"),
        ("1", "No one knows."),
        ("Ann", "Annabel"),
        ("false", "Yes. There is no doubt."),
    ],
)
def test_a_value_is_not_found_in_something_else(expected, answer):
    assert missing([expected], answer) == [expected]


def test_a_whole_number_counts_and_its_neighbours_do_not():
    seeded = random.Random(1)
    for _ in range(300):
        number = seeded.randrange(-(10 ** seeded.randrange(1, 25)), 10 ** seeded.randrange(1, 25))
        answer = seeded.choice(["It is {:,}.", "{}", "**{:,}** in all", "共{}个", "({:.2f})"]).format(Decimal(number))
        assert missing([str(number + step) for step in (-1, 0, 1)], answer) == [str(number - 1), str(number + 1)]


MARCH_25 = """2025-03-25|25/03/2025|25.03.2025|3/25/2025|2025/03/25|2025/3/25|2025.3.25|2025-3-25|25-03-2025
    |03-25-2025|25. 3. 2025|3/25/25|25.03.25|25-Mar-25|25-Mar-2025|Mar-25-2025|2025-Mar-25|25MAR2025|20250325
    |March 25, 2025|Mar. 25 2025|25th of March, 2025|Tuesday, March 25, 2025|25. März 2025|25 de marzo de 2025
    |2025年3月25日|2025年3月25日星期二|二〇二五年三月二十五日|2025년 3월 25일|２０２５／０３／２５|2025\u201103\u201125
    |3/25/2025 0:00|3/25/2025 12:00:00 AM|25.03.2025 00:00:00|2025-03-25T00:00:00.000Z|2025-03-25 00:00:00+00"""


def test_a_date_is_understood_however_the_question_and_the_answer_write_it():
    spellings = [each.strip() for each in MARCH_25.split("|")]
    Path("q").write_text("".join(f"{json.dumps({'question': '?', 'expect': each})}\n" for each in spellings))
    expected = [value for question in read_questions(Path("q")) for value in question.expect]
    for written in spellings:
        for sentence in ("It was {}.", "是{}下的单", "{} (/orders/7)"):
            assert missing(expected, sentence.format(written)) == [], written
    for wrong in ("2025-03-26", "26/03/2025", "March 25, 2024", "25 May 2025", "March 2025", "/docs/2025/03/25/1.md"):
        assert missing(spellings[:4], wrong) == spellings[:4], wrong


@pytest.mark.parametrize(
    "expected", ["25.3.25", "25. 3. 25", "2025. 3. 25.", "25.03.2025.", "25 maart 2025", "25 de março de 2025"]
)
def test_a_date_in_a_local_form_is_that_day_and_no_other(expected):
    assert missing([expected], "On 2025-03-25, she did") == missing([expected], f"It is {expected}") == []
    assert missing([expected], "On 2025-03-26.") == [expected]


def test_a_date_counts_and_the_next_day_does_not():
    seeded = random.Random(2)
    forms = "%d/%m/%Y|%m/%d/%Y|%d.%m.%Y|%Y/%m/%d|%d-%b-%y|%B %d, %Y|%A %d %B %Y|%Y年%m月%d日|%m/%d/%Y %I:%M %p".split(
        "|"
    )
    for _ in range(300):
        day = date(seeded.randrange(1950, 2050), seeded.randrange(1, 13), seeded.randrange(13, 28))
        right, wrong = (each.strftime(seeded.choice(forms)) for each in (day, day + timedelta(1)))
        assert missing([right, wrong], f"On {day.strftime(seeded.choice(forms))}, I think.") == [wrong]


@pytest.mark.parametrize(
    ("value", "meanings"),
    [
        ("03/04/2025", "2025-04-03 or 2025-03-04"),
        ("3.4.2025 9:30", "2025-04-03 09:30 or 2025-03-04 09:30"),
        ("25/03/24", "2024-03-25 or 2025-03-24"),
        ("Mar-25", "2025-03 or 03-25"),
    ],
)
def test_an_ambiguous_date_is_refused_with_its_line_and_the_fix(value, meanings):
    Path("q").write_text(f"question,expect\nWhen?,04/04/2025\nWhich version?,3.11.12\nAnd when?,{value}")
    with pytest.raises(
        ConfigError, match=f"line 4 is {value}, an ambiguous date: it may mean {meanings}. .*YYYY-MM-DD"
    ):
        read_questions(Path("q"))


@pytest.mark.parametrize(
    "data",
    [
        '{"question": "Who, 谁?", "expect": ["张伟", 7.50]}\r\n\r\n'.encode("utf-8-sig"),
        'Our questions\n\nQuestion;Expect\r\nWho, 谁?;"张伟\n7.50"\r\n'.encode("utf-16"),
        'question,expect,\n"Who, 谁?","张伟\n7.50",\n,,\n'.encode(),
    ],
)
def test_questions_are_read_as_people_save_them(data):
    Path("q").write_bytes(data)
    assert [(each.text, each.expect) for each in read_questions(Path("q"))] == [("Who, 谁?", ("张伟", "7.50"))]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "has 0 questions"),
        ('{"question": "a", "sql": "b"}\n{"question": ', "line 2 is not a JSON object"),
        ('{"question": "a"}', "line 1 needs"),
        ("question,sql\nWho?,SELECT a, b", "line 2 has more cells"),
        ("ask,answer\na,b", "no row is a header"),
    ],
)
def test_a_bad_file_of_questions_says_what_is_wrong(text, cause):
    Path("q").write_text(text)
    with pytest.raises(ConfigError, match=cause):
        read_questions(Path("q"))


def test_it_scores_each_kind_and_pays_only_for_what_has_changed(evaluate, provider):
    questions = [
        {"question": calling("QueryData", sql=REFUNDED), "sql": REFUNDED, "kind": "total"},
        {"question": calling("Read", path="/nowhere"), "expect": "张伟", "kind": "look-up"},
    ]
    every, total, look_up = json.loads(evaluate(questions, "--json").stdout)
    assert (every["accuracy"], every["calls"], every["failed_calls"], total["right"], look_up["right"]) == (
        0.5,
        1,
        0.5,
        1,
        0,
    )
    assert len(provider.requests) == 4
    assert not Path(".tenfold/state.db").exists()

    with Path("q.results.jsonl").open("a") as killed:
        killed.write('{"key": "12')
    questions[1]["expect"] = "No table"
    assert re.search(r"tenfold +all +2 of 2 \(100%\)", evaluate(questions).stdout)
    assert len(provider.requests) == 4
    Path("skills/handle-refund/SKILL.md").unlink()  # which changes the prompt
    evaluate(questions)
    evaluate(questions)
    assert len(provider.requests) == 8


def test_a_model_that_is_down_is_given_up_on_and_asked_again_next_time(evaluate, provider):
    questions = [{"question": f"Say {number}", "expect": str(number)} for number in range(8)]
    provider.respond = lambda _: Response(status=401, error={})
    assert "8 questions had no answer" in evaluate(questions, "--jobs", "1", code=1).stderr
    assert len(provider.requests) == 3
    provider.respond = obedient
    assert "8 of 8" in evaluate(questions).stdout


def test_reference_sql_is_checked_before_anything_is_spent(evaluate, provider):
    wrong = ("SELECT nope FROM orders", "SELECT id FROM orders", "SELECT NULL", "DELETE FROM orders")
    errors = evaluate([{"question": "?", "sql": sql} for sql in wrong], code=2).stderr
    assert (re.findall(r"line (\d):", errors), provider.requests) == (["1", "2", "3", "4"], [])


def test_nothing_is_proposed_run_or_fetched(evaluate):
    asked = (
        calling("Edit", path="/products/1", old_string="chestnut", new_string="x"),
        calling("Write", path="/workspace/../drafts/a.md", content="x"),
        calling("RunWorkflow", path="/workflows/refund-order", args={"order_id": 1042}),
        calling("WebSearch", query="tea"),
    )
    questions = [{"question": each, "expect": "This is an evaluation"} for each in asked]
    questions.append({"question": calling("Write", path="/workspace/a.md", content="x"), "expect": "/workspace/a.md"})
    assert "5 of 5" in evaluate(questions).stdout
    assert not Path("workspace/a.md").exists()


def test_each_surface_has_its_own_tools_under_the_same_policy(evaluate, provider):
    config = Path("tenfold.toml")
    policy = '[databases.main]\nscope = { orders = "tenant_id = :tenant" }\nshared = ["customers"]\n'
    config.write_text(config.read_text("utf-8").replace("[databases.main]\n", policy), "utf-8")
    found = dict(where={"status": "refunded", "total": ">=0", "placed_on": "2000..2100"}, select=["count(*)"])
    questions = [
        {"question": calling("QueryData", sql=REFUNDED), "sql": REFUNDED, "user": "ann"},
        {"question": calling("find_orders", **found), "sql": REFUNDED, "user": "lei"},
        {"question": calling("find_customers", where={"name": "~' OR '1'='1"}), "expect": "0 rows"},
        {"question": calling("find_customers", where={"id": "1"}), "expect": "[redacted]"},
    ]
    evaluate(questions, "--surface", "sql", "--surface", "generated")
    right = {(each["surface"], each["line"]): each["answer"] for each in results() if not each["missing"]}
    assert right.keys() == {("sql", 1), ("generated", 2), ("generated", 3), ("generated", 4)}
    assert sum(int(right[each].split("\n")[1]) for each in (("sql", 1), ("generated", 2))) == 146
    assert {tuple(tool["function"]["name"] for tool in each["tools"]) for each in provider.requests} == {
        ("QueryData",),
        ("find_customers", "find_orders", "refund_order", "render_report"),
    }


def test_the_projects_own_questions_can_be_scored(evaluate):
    questions = [
        json.loads(line)
        for file in ROOT.glob("benchmarks/questions/*.jsonl")
        for line in file.read_bytes().splitlines()
    ]
    assert json.loads(evaluate(questions, "--json").stdout)[0]["questions"] == 42
