"""A batch's throughput and memory, against stand-ins that take 100 ms over each request. Run it with `make bench`."""

import asyncio
import json
import multiprocessing
import os
import tempfile
import time
from pathlib import Path

from benchmarks.measure import peak_megabytes
from tenfold import Tenfold
from tests.support.provider import chat
from tests.support.research import SCHEMA, company_web, extracted
from tests.support.web import Page, Site

REQUESTS = 3  # one after another for each query: the search, the page and the model


def serve(latency, told):
    def model(request):
        events = chat().events
        shown = json.loads(request.body)["messages"][1]["content"]
        call = {"index": 0, "id": "c", "function": {"name": "Answer", "arguments": json.dumps(extracted(shown))}}
        events[0]["choices"][0]["delta"]["tool_calls"] = [call]
        return Page("".join(f"data: {json.dumps(each)}\n\n" for each in events), type="text/event-stream")

    site = Site({"/v1/chat/completions": model})
    config = company_web(site, lambda number: f"<p>founder: Person {number}" + "<p>We make fine things.</p>" * 100)
    chat()
    site.pages = {
        path: lambda request, page=page: time.sleep(latency) or page(request) for path, page in site.pages.items()
    }
    told.put((site.url, config))
    time.sleep(3600)


def prepare(folder, latency, concurrency):
    (
        process := multiprocessing.Process(target=serve, args=(latency, told := multiprocessing.Queue()), daemon=True)
    ).start()
    url, web = told.get()
    os.environ["OPENAI_BASE_URL"] = f"{url}/v1"
    settings = f"concurrency = {concurrency}\nbatch_approval = 100000"
    (folder / "tenfold.toml").write_text(f'model = "openai:m"\nworkspace = "files"\n{web}{settings}')
    return process


def call_for(folder, name, lines):
    (folder / f"files/{name}.txt").write_text("".join(f"Company {number} founder\n" for number in range(lines)))
    return {"input_path": f"{name}.txt", "output_schema": SCHEMA}


async def throughput(folder, concurrency):
    server, lines = prepare(folder, 0.1, concurrency), 50 * concurrency
    async with Tenfold(folder / "tenfold.toml") as app:
        await app.call("WebSearch", call_for(folder, f"warm{concurrency}", 2))
        began = time.perf_counter()
        result = await app.call("WebSearch", call_for(folder, f"timed{concurrency}", lines))
        rate, most = lines / (time.perf_counter() - began), concurrency / (0.1 * REQUESTS)
    server.kill()
    assert f"{lines:,} found" in result.text, result.text
    print(f"| {concurrency} | {rate:.1f} | {most:.1f} | {rate / most:.0%} |", flush=True)


def memory(folder):
    server = prepare(folder, 0, 8)
    config = ("--config", folder / "tenfold.toml")
    small, large = (peak_megabytes("WebSearch", call_for(folder, str(n), n), *config) for n in (400, 4000))
    server.kill()
    print(f"\nPeak memory: {large:.0f} MB for 4,000 queries, and {small:.0f} MB for 400")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        Path(name, "files").mkdir()
        print("\n| Concurrency | Queries a second | The most that it allows | Share |\n|---|---|---|---|")
        for each in (8, 16, 32):
            asyncio.run(throughput(Path(name), each))
        memory(Path(name))
