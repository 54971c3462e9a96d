"""What the agent is given for each user: its tools, and its prompt."""

import asyncio
from dataclasses import dataclass
from datetime import date

from tenfold.app import prompt
from tenfold.config.profiles import BOT, Profile
from tenfold.config.schema import Config
from tenfold.engine import Setup
from tenfold.models.slots import ModelSlot
from tenfold.mounts.knowledge.mount import Docs
from tenfold.store.settings import Settings
from tenfold.tools.toolbox import Toolbox
from tenfold.tree.context import Context, User
from tenfold.tree.tree import Tree


@dataclass(frozen=True, slots=True)
class Agents:
    config: Config
    profile: Profile
    tree: Tree
    tools: Toolbox
    docs: Docs
    docs_tools: Toolbox
    settings: Settings

    def tools_for(self, user: User) -> Toolbox:
        """A bot speaks to outsiders, so it has only /docs unless the operator says otherwise."""
        if not (user.name or "").startswith(BOT):
            return self.tools
        bot = getattr(self.config.bots, (user.name or "").removeprefix(BOT), None)
        return self.tools if getattr(bot, "full_access", False) else self.docs_tools

    async def setup(self, context: Context, logged: Setup, slot: ModelSlot) -> Setup:
        """A session keeps the prompt that it began with, unless its model or the tools have changed."""
        tools = self.tools_for(context.user)
        if (logged.model, logged.tools) == (slot.name, tools.specs):
            return logged
        if tools is self.tools:
            profile, maps = self.profile.name, await self.tree.prompt_maps(context, prompt.map_tokens(slot.window))
        else:
            profile, maps = "knowledge", [await asyncio.to_thread(self.docs.describe_sources) or "/docs/ is empty."]
        today, sandbox = date.today().isoformat(), self.config.sandbox
        shell = prompt.shell_note(sandbox.kind, sandbox.network) if "Bash" in tools.names else ""
        setup = prompt.build_setup(profile, slot.name, slot.window, tools.specs, maps, shell, today)
        return await self.instructed(setup)

    async def instructed(self, setup: Setup) -> Setup:
        return prompt.instructed(setup, self.config.instructions or await self.settings.get("instructions", ""))
