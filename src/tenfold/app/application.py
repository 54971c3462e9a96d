"""The library's front door."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

from tenfold.app.session import Answer, Session
from tenfold.app.wiring import Additions, assemble
from tenfold.config.loading import ConfigSource, StrPath
from tenfold.engine import Model, Result
from tenfold.proposals.records import Change
from tenfold.tree.mount import Mount


class Tenfold:
    """A business's databases behind a fixed set of tools. Its sessions share its connections and its model.

    Give it a config file, or one database as `db`. With neither it reads tenfold.toml. `model` is a name,
    such as "anthropic:MODEL", or any `tenfold.engine.Model`. `publish` writes a change to a row, in place of
    `publish_url`. `changes` and `runs` are where people decide on what the agent proposes.
    """

    def __init__(
        self,
        config: ConfigSource | None = None,
        *,
        db: StrPath | None = None,
        model: str | Model | None = None,
        profile: str | None = None,
        publish: Callable[[Change], object] | None = None,
        mounts: Iterable[Mount] = (),
        workflows: Iterable[Callable[..., object]] = (),
        tools: Sequence[str] | None = None,
    ) -> None:
        added = Additions(mounts=[*mounts], workflows=[*workflows], tools=tools, publish=publish)
        self._runtime = assemble(config, db, model, profile, added)
        self.changes = self._runtime.review.changes
        self.runs = self._runtime.review.runs
        self._default = self.session()

    async def __aenter__(self) -> Self:
        try:
            await self._runtime.open()
        except BaseException:
            await self._runtime.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._runtime.close()

    def tools(self) -> list[dict[str, Any]]:
        """The definitions to give a model. They are the same whatever is mounted."""
        return [
            {"name": spec.name, "description": spec.description, "input_schema": copy.deepcopy(spec.input_schema)}
            for spec in self._runtime.agents.tools.specs
        ]

    def session(
        self, *, user: str | None = None, attributes: Mapping[str, object] | None = None, id: str | None = None
    ) -> Session:
        """A new session, or with `id`, the one of that name, made if there is none. No `user` is the operator."""
        return Session(self._runtime, id, user, attributes)

    async def call(self, name: str, arguments: Mapping[str, object] | None = None) -> Result:
        """`Session.call`, in the operator's default session."""
        return await self._default.call(name, arguments)

    async def ask(self, question: str | None = None, *, files: Iterable[StrPath] = ()) -> Answer:
        """`Session.ask`, in the operator's default session."""
        return await self._default.ask(question, files=files)
