import json
import random

from tenfold.engine.tokens import estimate_tokens
from tenfold.tree.reading import read_page
from tenfold.tree.results import Document
from tests.support.results import NEXT


async def test_any_text_in_any_chunks_is_whole_when_its_notices_are_followed():
    seeded = random.Random(2)
    for _ in range(300):
        lines = (
            "".join(seeded.choices("ab 1权\r", k=seeded.choice([0, 0, 3, 40, 900])))
            for _ in range(seeded.randint(1, 30))
        )
        text, size = "x" + "\n".join(lines), seeded.choice([None, 7, 1000])
        limit, tokens = seeded.choice([None, 1, 4]), seeded.choice([200, 500])

        async def chunks(text=text, size=size):
            for start in range(0, len(text), size):
                yield text[start : start + size]

        read, call = "", {"offset": 1}
        while call:
            document = Document(chunks() if size else text)
            page = await read_page(document, "/f", call["offset"], call.get("column", 1), limit, tokens)
            assert estimate_tokens(page) <= tokens
            body, _, last = page.rpartition("\n")
            call = (notice := NEXT.fullmatch(last)) and json.loads(notice[2])
            read += page if not call else body if "column" in call else body + "\n"
        assert read == text
