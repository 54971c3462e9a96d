"""Whole answers, model-written in the ways that models write them. A figure in ⟦⟧ is one that no result has."""

import re

import pytest

from tenfold.app.evidence.finding import evidence_in_log
from tenfold.app.internals import Internals
from tenfold.engine import Reply, Result
from tenfold.engine.entries import Returned, UserMessage
from tests.support.research import calling

RESULTS = [
    "category\trevenue\trentals\tshare\nSports\t5314.21\t1179\t0.07883\nSci-Fi\t4756.98\t1101\t0.07056\n"
    "Animation\t4656.30\t1166\t0.06907",
    "total\tpayments\tavg\n67416.51\t16049\t4.2006673312979002",
    "month\tgmv_cents\tgrowth\n2025-05-01\t121873350\t0.125\n2025-06-01\t123450\t-0.0342",
    "customer_id\tname\tspent\tlast_paid\n526\tKARL SEAL\t221.55\t2022-07-27 09:14:03+00\n"
    "148\tELEANOR HUNT\t216.54\t2022-07-26 18:02:41+00",
    "地区\t销售额\t订单数\n华东\t12345678.90\t35210\n华南\t250000000\t8700",
    "rating\tfilms\tminutes\nPG-13\t223\t120.4439\nNC-17\t210\t113.2286",
    "order_id\tsku\tqty\tphone\tzip\n88231\tTEA-0042\t24\t+1 415 555 0132\t94107",
]
ANSWERS = [
    "Total revenue was **$67,416.51** across 16,049 payments, an average of $4.20 each.",
    "Revenue was about $67.4K (roughly 16K payments), or ⟦$5,618⟧ a month.",
    "| Rank | Category | Revenue | Share |\n|---:|---|---:|---:|\n| 1 | Sports | $5,314.21 | 7.9% |\n"
    "| 2 | Sci-Fi | $4,756.98 | 7.1% |\n| 3 | Animation | ⟦$4,665.30⟧ | 6.9% |\n| | **Total** | **⟦$14,727.49⟧** | |",
    "| Category | # | Rentals |\n|---|---|---|\n| Sports | #1 | 1,179 |\n| Sci-Fi | #2 | ⟦1,110⟧ |",
    "Rank | Category\n---|---\n1 | Sports\n2 | Sci-Fi\n3 | Animation\n4 | Drama\n5 | Comedy",
    "| **1** | Sports |\n| **2** | Sci-Fi |\n| **3** | Drama |\n| **4** | Music |\n| **5** | Games |",
    "The top 3 categories:\n\n1. **Sports** – $5,314.21 (1,179 rentals)\n2. **Sci-Fi** – $4,757\n3. Animation: $4.7k",
    "- **Karl Seal** (customer 526): $221.55, last paid on July 27, 2022 at 9:14 AM\n"
    "- **Eleanor Hunt** (ID: 148): $216.54, on 26 Jul 2022\n- Clara Shaw (customer ⟦144⟧): ⟦$195.58⟧",
    "GMV was about 1.2 million in May 2025, up 12.5%. In June it was $1,234.50, down 3.4%.",
    "May came to $1.22M (+12.5% MoM) and June to $1,234.50 (−3.42%), a swing of ⟦15.9⟧ points.",
    "Between 2025-05-01 and 2025-06-30 (Q2 2025, H1), sales ran from $1.2k-$1.2M, not ⟦$3k⟧-⟦11k⟧.",
    "Each category made $4.7–5.3K, or 7–8% of the whole, and over $4,600 in any case.",
    "There were more than 16,000 payments, nearly $70,000 in all, and 1,100+ rentals in each; not over ⟦17,000⟧.",
    "华东地区销售额为1234.57万元，共3.5万笔订单；华南为2.5亿元，共8,700笔。",
    "2025年5月销售额约121.9万元，环比增长12.5%；6月为1,234.50元，下降3.42%。退款⟦3.2万⟧元。",
    "1. 华东：约 1,235 万元（35,210 单）\n2. 华南：2.5 亿元\n3. 华北：⟦980 万⟧元\n\n"
    "数据截至 2025 年 6 月 30 日，第 2 季度。",
    "华东有1200多万元，3万多单，即1234万5679元；华南为2亿5000万元，2季度增长⟦15％⟧。",
    "PG-13 has the most films (223), averaging 120.4 min. NC-17 has 210, at 113min, and R has ⟦195⟧.",
    "Order #88231 has 24 × TEA-0042. It ships to 94107, and the phone is +1 (415) 555-0132.",
    "Der Umsatz betrug 67.416,51 € bei 16.049 Zahlungen, also rund 4,20 € je Zahlung (Stand: 27.07.2022).",
    "I used `SUM(amount) / 100.0` with `status = 3`:\n\n"
    "```sql\nSELECT sum(amount) FROM payment LIMIT 500\n```\n$67,416.51",
    "### 1. Summary\n\nStep 1: sum it. Option 2 is better. "
    "Table 4 has the 1st and 22nd, with 1,179 and ⟦**1,197**⟧ rentals.",
    "Sports made 5314.21 USD, Sci-Fi US$4,756.98 and Animation 4 656,30 €, of ⟦2,000⟧ films.",
    "Karl paid $221.55 (22,155 cents) on Jul 27 '22, in week 30 of FY2022/23, on 7/27.",
]


@pytest.mark.parametrize("marked", ANSWERS, ids=range(len(ANSWERS)))
async def test_only_the_figures_that_no_result_has_are_reported(marked, embed):
    calls = [(calling("QueryData", {"sql": "TABLE t"}), Returned(0, Result.of(text))) for text in RESULTS]
    log = [UserMessage("Well?"), *(entry for pair in calls for entry in pair), Reply(re.sub("[⟦⟧]", "", marked))]
    [evidence] = (await evidence_in_log(Internals(await embed({})).tree, None, log)).values()
    assert [*evidence.unsupported] == re.findall(r"⟦\**(.*?)\**⟧", marked)
