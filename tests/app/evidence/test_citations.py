import random

import pytest

from tenfold.app.evidence.citations import key_of, mentions_in

SHOWN = [
    *(
        "/orders/10",
        "/orders/104",
        "/docs/Return Policy (2024).md",
        "/docs/My Folder/a.md",
        "/customers/张伟",
        "/订单/7",
    ),
    *("/customers/O'Brien", "/events/2025-01-02 10:30", "/products/美的空调", "/products/USB线", "/2024_sales/1"),
]
KNOWN = {key[:end] for key in map(key_of, SHOWN) for end in range(1, len(key) + 1)}


def cited(text):
    return [mention.path for mention in mentions_in(text, KNOWN)]


@pytest.mark.parametrize(
    "path",
    [
        *SHOWN,
        *("/orders", "/orders/1049", "/invoices", "/invoices/7", "/items/7,2", "/orders/_schema.md", "/users/a@b.co"),
        *("/docs/退货政策.md", "/docs/2024年/第1季度的报告.md", "/docs/Made Up Name.md", "/docs/My Folder/made up.md"),
        *("/订单/99", "/workspace/a.tar.gz", "/public.docs/1", "/keys/a%2Fb"),
    ],
)
def test_a_path_is_found_whole_wherever_it_stands(path):
    for sentence in (
        *(
            "{}",
            "See {}.",
            "See {}, and then stop",
            "(from {})",
            "Is it {}?",
            "`{}`",
            "**{}**",
            "_{}_",
            '"{}"',
            "{}: it",
        ),
        *("[here]({})", "[here](<{}>)", '[here]({} "title")', "[{}]", "Source:{}", "| {} | x |", "- {}\n- next"),
        *("见{}。", "根据{}的记录，共五个", "（{}）", "来源：{}，", "在{}中可以看到", "{}—which", "```\n{}\n```"),
    ):
        assert cited(sentence.format(path)) == [path], sentence


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("/docs/a.md:12, /docs/b.md:3-9 and /docs/c.md#L4", "/docs/a.md|/docs/b.md|/docs/c.md"),
        ("`/docs/a b.md:12` [x](/docs/c%20d.md#returns)", "/docs/a b.md|/docs/c%20d.md"),
        ("/docs/Return Policy (2024).md:12 says", "/docs/Return Policy (2024).md"),
        ("/orders/1和/orders/2、/docs/甲.md和/docs/乙.md里", "/orders/1|/orders/2|/docs/甲.md|/docs/乙.md"),
        ("/orders/1,/orders/2 and /orders/3's total", "/orders/1|/orders/2|/orders/3"),
        ("/customers/张伟购买了，/customers/张伟明。", "/customers/张伟|/customers/张伟明"),
        ("/orders/ and `/orders/<id>` and /orders/*", "/orders|/orders|/orders"),
        ("/orders has the rows of report.csv", "/orders"),
        ("![chart](sandbox:/workspace/chart.png)", "/workspace/chart.png"),
    ],
)
def test_what_follows_a_path_is_no_part_of_it(text, found):
    assert cited(text) == found.split("|")


@pytest.mark.parametrize(
    "text",
    [
        "https://example.com/orders/1?next=/orders/2 and [a](http://x.io/docs/a.md) www.x.io/orders/3",
        "https://zh.wikipedia.org/wiki/订单/orders",
        "On 3/4/2026, 1/2 of them and/or 3 / 4 drove 90 km/h, 24/7, N/A, и/или",
        "$9/month, $9 /month, 5元/kg, 3元/件, 男/女, 是/否/未知, 5%/year, (a)/b",
        "<b>x</b> <br/> ./run ../up ~/home C:/Users src/app/main.py // note",
        "```sql\nSELECT a /b FROM t /* /orders/1 */\n```",
    ],
)
def test_other_slashes_are_not_paths(text):
    assert cited(text) == []


def test_any_text_gives_mentions_that_are_in_order_and_within_it():
    seeded, pieces = (
        random.Random(1),
        [*"//// .:#`[]()*_%,\n的a1", "docs", "orders", ".md", "```", "](", "%2F", "\ud800"],
    )
    for _ in range(3000):
        text, end = "".join(seeded.choices(pieces, k=seeded.randrange(20))), 0
        for mention in mentions_in(text, KNOWN):
            assert end <= mention.start < mention.end <= len(text)
            assert text.startswith(mention.path, mention.start)
            end = mention.end
