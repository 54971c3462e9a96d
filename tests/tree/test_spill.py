import io
import json
import random
import re

import pytest

from tenfold.engine.tokens import estimate_tokens
from tenfold.tree.shape import summarise
from tests.support.results import NEXT, ok


@pytest.fixture
def shown(agent, files):
    async def show(data, tokens=10_000):
        (files / "data").write_bytes(data.encode() if isinstance(data, str) else data)
        app = await agent(f'[sandbox]\nkind = "none"\n[limits]\nresult_tokens = {tokens}')
        return await ok(app, "Bash", command="cat data")

    return show


@pytest.mark.parametrize(
    ("fits", "more"), [("a\n" * 2000, "a"), (" " * (50 * 1024 - 1) + "\n", "a")], ids=["lines", "bytes"]
)
async def test_output_is_whole_up_to_the_limits(shown, fits, more):
    assert await shown(fits, 20_000) == fits.removesuffix("\n")
    assert NEXT.search(await shown(fits + more, 20_000))


async def test_json_is_shown_as_its_shape_and_samples(shown):
    contacts = [{"id": f"c{n}", "tags": ["a"] * (n % 3), **({"boss": None} if n % 2 else {})} for n in range(4182)]
    lines = (await shown(json.dumps({"contacts": contacts}, indent=1))).split("\n")
    assert lines[0] == 'Shape: {"contacts": [{"id": string, "tags": [string] (0-2 items), "boss"?: null}] (4182 items)}'
    assert lines[2].startswith('{"contacts": [{"id": "c0", "tags": []}, {"id": "c1", "tags": ["a"], "boss": null}, ')
    assert json.loads(NEXT.fullmatch(lines[3])[2])["path"].endswith(".json")


async def test_jsonl_is_too_with_every_digit(shown):
    row = '{"n": 12345678901234567890123, "x": 0.10, "name": "张三"}'
    lines = (await shown(f"{row}\n" * 3000 + '{"n": null, "x": 1, "name": ""}')).split("\n")
    assert lines[:5] == [
        'Shape: {"n": number | null, "x": number, "name": string} (3001 items, as JSONL)',
        "Samples:",
        *[row] * 3,
    ]


@pytest.mark.parametrize(
    "data", [b'{"a": [1, 2', b"[INFO] x", b"[" * 10**5 + b"]" * 10**5, b'["\xff"]', b"[1] 2"], ids=len
)
def test_what_is_not_json_has_no_shape(data):
    assert summarise(io.BytesIO(data)) is None


async def test_any_output_fits_any_budget_and_is_saved_exactly(shown, files):
    seeded = random.Random(8)
    pieces = [b"word ", b"\n", b"\r", b"\0", b"\xff", "权".encode(), b"\x1b[0m", b"7" * 300]
    for _ in range(40):
        data = b"".join(seeded.choices(seeded.sample(pieces, 3), k=seeded.choice([200, 3000, 40_000])))
        if seeded.random() < 0.3:
            data = json.dumps({f"key {n}": [data.decode("latin-1")[:200]] * 9 for n in range(99)}).encode()
        text = await shown(data, tokens := seeded.choice([500, 10_000]))
        assert estimate_tokens(text) <= tokens
        assert not re.search("[\0\x1b\r]", text)
        if spill := re.search(r"/workspace/([^\"\]]+)", text):
            assert (files / spill[1]).read_bytes() == data
        else:
            assert text == data.decode().replace("\r\n", "\n").removesuffix("\n")
