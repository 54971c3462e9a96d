"""How well Grep's ranked mode ranks, on the public collections in ../shared/data.

With --hybrid it also tries local embedders and a reranker, which needs the `hybrid` extra.
"""

import asyncio
import json
import math
import re
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import SHARED
from tenfold import Tenfold
from tenfold.app.wiring import assemble

EMBEDDER = 'embedder = "local:sentence-transformers/all-MiniLM-L6-v2"'
MULTILINGUAL = 'embedder = "local:sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"'
RERANKER = 'reranker = "local:cross-encoder/ms-marco-MiniLM-L6-v2"'


def load(name):
    return json.loads((SHARED / name).read_bytes())


def cranfield():
    """The documents by id, and each question with the ids that answer it."""
    documents = {str(each["id"]): each["body"] for each in load("cranfield/docs.json")}
    relevant = {}
    for each in load("cranfield/qrels.json"):
        relevant.setdefault(int(each["query_num"]), set()).add(str(each["id"]))
    queries = load("cranfield/queries.json")
    return documents, [(each["query"], relevant[int(each["query number"])]) for each in queries]


def xquad(asked, written):
    def paragraphs(language):
        return [each for article in load(f"xquad/xquad.{language}.json")["data"] for each in article["paragraphs"]]

    documents = {str(number): each["context"] for number, each in enumerate(paragraphs(written))}
    questions = enumerate(paragraphs(asked))
    return documents, [(each["question"], {str(number)}) for number, around in questions for each in around["qas"]]


def gain(found, relevant):
    """nDCG@10."""
    worth = [1 / math.log2(place + 2) for place in range(10)]
    return sum(each for each, name in zip(worth, found, strict=False) if name in relevant) / sum(worth[: len(relevant)])


async def score(documents, questions, knowledge=""):
    """The mean nDCG@10, and the shares of questions with an answer in the first file and in the first five."""
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name, "texts")).mkdir()
        for key, text in documents.items():
            (folder / f"{key}.txt").write_text(text + "\n", "utf-8")
        (config := Path(name, "tenfold.toml")).write_text(f'[sources.texts]\npath = "texts"\n[knowledge]\n{knowledge}')
        outcomes = assemble(config, None).knowledge.sync((), lambda _: None, full=False)
        assert not any(each.error for each in outcomes), outcomes
        scores = []
        async with Tenfold(config) as app:
            for question, relevant in questions:
                text = (await app.call("Grep", {"pattern": question, "path": "/docs", "mode": "ranked"})).text
                assert "Not searched" not in text, text
                found = [*dict.fromkeys(re.findall(r"(?m)^/docs/texts/(\w+)\.txt:", text))]
                scores.append((gain(found, relevant), *(not relevant.isdisjoint(found[:top]) for top in (1, 5))))
    return [statistics.fmean(each) for each in zip(*scores, strict=True)]


async def main():
    trials = [
        ("Cranfield", cranfield(), ""),
        ("XQuAD, English", xquad("en", "en"), ""),
        ("XQuAD, Chinese", xquad("zh", "zh"), ""),
        ("XQuAD, Chinese to English", xquad("zh", "en"), ""),
    ]
    if "--hybrid" in sys.argv:
        trials = [
            ("Cranfield, hybrid", cranfield(), EMBEDDER),
            ("XQuAD, Chinese to English, hybrid", xquad("zh", "en"), MULTILINGUAL),
            ("Cranfield, hybrid and reranked", cranfield(), f"{EMBEDDER}\n{RERANKER}"),
        ]
    print("\n| Collection | nDCG@10 | Right file first | In the top five |\n|---|---|---|---|")
    for title, collection, knowledge in trials:
        figures = await score(*collection, knowledge)
        print(f"| {title} | {' | '.join(f'{each:.3f}' for each in figures)} |", flush=True)


if __name__ == "__main__":
    asyncio.run(main())
