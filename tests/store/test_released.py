"""What each release stored opens whole, and can be carried on. Never edit the files under released/."""

import json
import shutil
from importlib.metadata import version

import pytest

from tenfold import Tenfold
from tenfold.demo.shop import build_demo
from tests.support.released import RELEASED, observed
from tests.support.results import ok
from tests.support.scripted import Script


def as_far_as(now, then):
    """Without the fields that were added since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: as_far_as(now[key], then[key]) for key in now.keys() & then.keys()}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [*map(as_far_as, now, then)]
    return now


@pytest.mark.parametrize("release", sorted({version("tenfold"), *(each.name for each in RELEASED.glob("*"))}))
async def test_a_released_store_opens_whole_and_goes_on(release, kind, tmp_path, tenfold, request):
    config, kept = build_demo(tmp_path / "shop"), json.loads((RELEASED / release / "kept.json").read_bytes())
    (home := config.parent / ".tenfold").mkdir(exist_ok=True)
    shutil.copy(RELEASED / release / "state.db", home)
    if kind == "postgres":
        config.write_text(
            f'store = "{request.getfixturevalue("postgres").create()}"\n{config.read_text("utf-8")}', "utf-8"
        )
        tenfold("store", "move", "--config", config)

    async with Tenfold(config, model=Script(lambda asked: asked.messages[-1].results[0].text)) as app:
        assert as_far_as(await observed(app), kept["seen"]) == kept["seen"]
        assert (await app._runtime.storage.accounts.holder_of(kept["token"], "api")).name == "kim"
        [run] = await app.runs.list(state="waiting")
        await app.runs.approve(run.id)
        assert (await app.session(id="waiting").ask()).text.endswith("Refunded 87.80 on order 1042.")
        for change in await app.changes.list(state="waiting"):
            await app.changes.publish(change.id)
        assert "hazelnut" in await ok(app, "Read", path="/products/1")
        assert "East" in await ok(app, "List", path="/tenants")
