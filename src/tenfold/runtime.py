"""The one place where the parts are put together. All of an app's sessions share one of these."""

import asyncio
import logging
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import date
from functools import cached_property, partial
from pathlib import Path

from tenfold import prompt
from tenfold.config import Config, DatabaseConfig, McpConfig
from tenfold.config_file import DEFAULT_FILE, load_config, parse_config
from tenfold.engine import Model, Progress, Setup
from tenfold.errors import ConfigError, Unreachable
from tenfold.home import Home, Record, home_for
from tenfold.imports import ImportGuard
from tenfold.knowledge import Knowledge
from tenfold.mounts.changes.database import VersionedDatabase
from tenfold.mounts.changes.destinations import Destinations
from tenfold.mounts.changes.documents import PUBLISHED, Drafts, Published, PublishedFolder
from tenfold.mounts.changes.history import History
from tenfold.mounts.changes.proposing import Proposer
from tenfold.mounts.changes.publisher import Publisher
from tenfold.mounts.changes.sources import Publish
from tenfold.mounts.database.address import Address, parse_address, written_path
from tenfold.mounts.database.catalog import Options
from tenfold.mounts.database.mount import location, own_name
from tenfold.mounts.database.policy.conditions import attribute_names
from tenfold.mounts.database.policy.hashing import Hasher
from tenfold.mounts.database.policy.rules import Rules, Through
from tenfold.mounts.files.documents import Documents
from tenfold.mounts.files.mount import WorkspaceFiles
from tenfold.mounts.readme import Readme
from tenfold.mounts.skills.finding import ROOT as SKILLS
from tenfold.mounts.skills.mount import SHIPPED, Skills
from tenfold.mounts.workflows import subagent
from tenfold.mounts.workflows.folder import WorkflowFolder
from tenfold.mounts.workflows.mcp.server import Server
from tenfold.mounts.workflows.mcp.settings import Settings
from tenfold.mounts.workflows.mount import Workflows
from tenfold.mounts.workflows.process import Launcher
from tenfold.mounts.workflows.runs import RunFiles
from tenfold.places import Places
from tenfold.profiles import BOT, PROFILES, READING
from tenfold.retention import Retention
from tenfold.review import Changes, Runs
from tenfold.sandbox.shell import Shell
from tenfold.seats import Paced, Seat
from tenfold.store.accounts import Accounts
from tenfold.store.backend import Backend
from tenfold.store.chats import Chats
from tenfold.store.ledger import Ledger
from tenfold.store.reads import SessionReads
from tenfold.store.sessions import CHILD, Store
from tenfold.store.settings import Settings as StoredSettings
from tenfold.store.sqlite import SqliteBackend
from tenfold.store.usage import UsageLog
from tenfold.tools.bash import bash
from tenfold.tools.toolbox import Toolbox
from tenfold.tools.web_fetch import web_fetch
from tenfold.tools.web_search import web_search
from tenfold.tree import paths
from tenfold.tree.mount import Context, Limits, Mount, Reads, User
from tenfold.tree.tree import Tree
from tenfold.web.access import Web
from tenfold.web.search import Searcher
from tenfold.webhook import Webhook

StrPath = str | os.PathLike[str]


class Runtime:
    def __init__(
        self,
        file: StrPath | None,
        db: StrPath | None,
        model: str | Model | None = None,
        profile: str | None = None,
        publish: Publish | None = None,
    ) -> None:
        """Reads the config, and connects to nothing."""
        if file is not None and db is not None:
            raise ConfigError("Give a config or a database, not both.")
        overrides = {name: value for name, value in (("model", model), ("profile", profile)) if isinstance(value, str)}
        self.config_file = Path(os.path.expanduser(file or DEFAULT_FILE)) if db is None else None
        # A project needs no config. A folder of that name is a running sandbox's placeholder.
        if file is None and profile == "coding" and not DEFAULT_FILE.is_file():
            self.config_file = None
        self.environment: Mapping[str, str]
        if self.config_file:
            self.config, self.environment = load_config(self.config_file, overrides)
        else:
            databases = {} if db is None else {"main": {"url": os.fspath(db)}}
            self.config = parse_config({"databases": databases, **overrides})
            self.environment = dict(os.environ)
        self.profile = PROFILES[self.config.profile]
        window, self._is_named = self.config.limits.context_tokens, bool(model or self.config.model)
        new_seat = partial(Seat, window=window, environment=self.environment, providers=self.config.providers)
        self.main = new_seat(model or self.config.model, options=self.config.model_options)
        self.fast = new_seat(self.config.fast_model, options={}) if self.config.fast_model else None
        self.report: Callable[[Progress], None] = lambda _: None  # for work that is no part of a question
        folder = self.config_file.parent.resolve() if self.config_file else Path.cwd()

        addresses = {name: parse_address(each.url, folder) for name, each in self.config.databases.items()}
        self.writers = _writers(self.config, addresses, folder)
        self.home = self._home(folder, addresses)
        store = parse_address(self.config.store, folder) if self.config.store else self.home.folder / "state.db"
        if self.config.workers and isinstance(store, Path):
            raise ConfigError("Workers need a store on Postgres. Set `store` to its URL.")
        self.store = Store(backend := open_store(store, self.home))
        self.ledger, self.accounts = Ledger(backend, self._scope_of), Accounts(backend, self.config.tokens)
        self.chats, self.usage, self.settings = Chats(backend), UsageLog(backend), StoredSettings(backend)
        if rate := self.config.limits.model_calls_per_minute:
            for seat in filter(None, (self.main, self.fast)):
                seat.wrap = partial(Paced, settings=self.settings, seconds=60 / rate)
        hasher, proposer = Hasher(self._hash_key), Proposer(self.ledger, host_publishes=bool(publish))
        self.databases = [
            VersionedDatabase(name, address, self._options(name, address), {*addresses} - {name}, hasher, proposer)
            for name, address in addresses.items()
        ]
        self.places = Places(self.config, self.config_file, self.profile, self.home, self._sqlite_files(folder, store))
        self.retention = Retention(self.store, self.places, self.config.sessions.keep_days)
        self._imports = ImportGuard(self.places.workspace(None))
        self._documents = Documents(self._imports.safe_path)

        by_name = {database.name: database for database in self.databases}
        published = PublishedFolder(self.home.published, self.home.create)
        self.destinations = Destinations(by_name, self.writers, publish, published, self.as_recorded)
        self.changes = Changes(self.ledger, Publisher(self.ledger, self.destinations))
        self.workflows = self._workflows()
        self.runner = self.workflows.runner
        self.runs = Runs(self.ledger, self.runner, by_workers=self.config.workers)
        self._webhook = (hook := self.config.webhook) and Webhook(hook.url, hook.secret, self.ledger)
        self.ledger.on_waiting = self._webhook.wake if self._webhook else None

        skills = (self.places.folders.get(SKILLS), SHIPPED if self.profile.name == "analyst" else None)
        self.skills = Skills([*filter(None, skills)], self._documents) if any(skills) else None
        drafts = Drafts(proposer, published)
        published_files = Published(self.home.published, self._documents, drafts)
        self.knowledge = Knowledge(
            self.config, self.environment, self.home, self.places, self._documents, published_files
        )
        self.shell = Shell(self.places.sandbox(), self.knowledge.docs.for_commands)
        readme = Readme(
            self._readme_sections,
            [*dict.fromkeys([*self.places.folders, *(("docs", name) for name in self.config.sources)])],
            self.profile.tools,
        )
        mounts: list[Mount | None] = [
            self.knowledge.docs,
            self.skills,
            self.workflows if "RunWorkflow" in self.profile.tools else None,
            WorkspaceFiles(self._documents),
            readme,
        ]
        self.history = History(self.ledger, by_name)
        own: list[Mount] = [drafts, self.history, RunFiles(self.ledger)]
        self.tree = Tree([*self.databases, *filter(None, mounts)], own, self.knowledge.words)
        self.web = self.workflows.web = self._web()
        beyond_the_tree = [bash(self.shell), web_search(self.web), web_fetch(self.web)]
        self.tools = Toolbox(self.tree, beyond_the_tree, self.profile.tools)
        self._docs_tools = Toolbox(Tree([self.knowledge.docs], [], self.knowledge.words), [], READING)

    def _home(self, folder: Path, addresses: Mapping[str, Address]) -> Home:
        if self.config_file:
            return Home((folder / ".tenfold").resolve())
        return Home(home_for(location(addresses["main"]) if addresses else str(folder)))

    def _options(self, name: str, address: Address) -> Options:
        # Two configs in one folder share a home, and may have different policies for one database.
        identity = f"{self.config_file.name if self.config_file else ''}/{name}/{own_name(address)}"
        record = self.home.withheld(name, identity)
        return _options(self.config.databases[name], record, self.config.limits.query_seconds)

    def _sqlite_files(self, folder: Path, store: Address) -> list[Path]:
        """Each as it really is, and as it was written, through whatever links."""
        urls = {self.config.databases[each.name].url: each.address for each in self.databases}
        urls |= {self.config.databases[name].publish_url or "": address for name, address in self.writers.items()}
        files = {url: file for url, file in {**urls, self.config.store or "": store}.items() if isinstance(file, Path)}
        written = (written_path(url, folder) for url in files if url)
        return [*files.values(), *(path for path in written if path.resolve() in files.values())]

    def _workflows(self) -> Workflows:
        config, folder, start = self.config, self.places.workflows, self.places.start
        launcher = Launcher(folder.resolve(), start, self._imports.safe_path, self.environment) if folder else None
        functions = WorkflowFolder(launcher, config.limits.run_seconds, config.auto_approve)
        servers = (Server(name, _server(each, start, config.limits.run_seconds)) for name, each in config.mcp.items())
        # The local model is a download of gigabytes, which a host with a model of its own must not set off.
        delegates = config.limits.subagent_depth and (self._is_named or not self.main.name.startswith("local:"))
        delegation = subagent.action(config.limits.question_seconds) if delegates else None
        return Workflows(functions, servers, self.ledger, self.as_recorded, delegation)

    def _web(self) -> Web:
        def context_of(session: str, user: User) -> Context:
            return replace(self.as_recorded(session, user), reads=self.reads(session.partition(CHILD)[0], shared=True))

        config, seat = self.config.web, self.fast or self.main
        searcher = Searcher(config.search, config.search_url, config.searches_per_second, self.environment)
        parts = (self.home, self._documents, self.knowledge.words, self.runner)
        return Web(config, searcher, bool(self.databases), *parts, lambda: seat.model, context_of)

    def as_recorded(self, name: str, user: User) -> Context:
        """For work that is done later for a user, with the attributes that they had when it was asked for."""
        return self.context(name, user, self.reads(name, shared=False))

    def _scope_of(self, attributes: Mapping[str, object]) -> object:
        scopes = (scope for each in self.config.databases.values() for scope in each.scope.values())
        used = {name for scope in scopes if isinstance(scope, str) for name in attribute_names(scope)}
        return [attributes.get(name) for name in sorted(used)]

    def _hash_key(self) -> bytes:
        given = self.config.hash_key
        return given.encode(errors="surrogateescape") if given else self.home.hash_key()

    async def open(self) -> None:
        """A server that is down stops nothing, as long as another database is there."""
        self._imports.start()
        if "Bash" in self.profile.tools and self.config.store:
            await self.store.check()  # a command is stopped if a protected file appears while it runs
        outcomes = await asyncio.gather(*(each.open() for each in self.databases), return_exceptions=True)
        for error in filter(None, outcomes):
            if all(outcomes) or isinstance(error, ConfigError) or not isinstance(error, Unreachable):
                raise error
            logging.getLogger("tenfold").warning("%s", error)

    async def send_notices(self) -> None:
        if self._webhook:
            await self._webhook.finish()

    async def close(self) -> None:
        await self.send_notices()
        await self.workflows.close()
        await self.web.close()
        for database in self.databases:
            await database.backend.close()
        for seat in filter(None, (self.main, self.fast)):
            await seat.close()
        self.store.close()
        self._documents.close()
        self._imports.stop()

    def limits_for(self, seat: Seat) -> Limits:
        """For calls made by our model: a few results must fit in its window together."""
        return self._limits(seat.window // 8)

    @cached_property
    def direct_limits(self) -> Limits:
        """For calls made by a host, whose model is ours only if one was named."""
        named = self._is_named or self.config.limits.context_tokens
        return self.limits_for(self.main) if named else self._limits(self.config.limits.result_tokens)

    def _limits(self, tokens: int) -> Limits:
        limits = self.config.limits
        return Limits(min(limits.result_tokens, tokens), limits.rows, limits.query_seconds, limits.export_seconds)

    def context(self, session: str, user: User, reads: Reads) -> Context:
        return Context(session, user, self.places.workspace(user.name), self.direct_limits, reads, self.report)

    def reads(self, session: str, *, shared: bool) -> SessionReads:
        return SessionReads(self.store, session, shared=shared)

    def tools_for(self, user: User) -> Toolbox:
        """A bot speaks to outsiders, so it has only /docs unless the operator says otherwise."""
        if not (user.name or "").startswith(BOT):
            return self.tools
        bot = getattr(self.config.bots, (user.name or "").removeprefix(BOT), None)
        return self.tools if getattr(bot, "full_access", False) else self._docs_tools

    async def user(self, user: User) -> User:
        """With the attributes that the config or else the store gives, under its own."""
        known = self.config.users.get(user.name or "")
        account = await self.accounts.get(user.name) if user.name and known is None else None
        return User(user.name, {**(account.attributes if account else known or {}), **user.attributes})

    async def setup(self, context: Context, logged: Setup, seat: Seat) -> Setup:
        """A session keeps the prompt that it began with, unless its model or the tools have changed."""
        tools = self.tools_for(context.user)
        if (logged.model, logged.tools) == (seat.name, tools.specs):
            return logged
        if tools is self.tools:
            profile, maps = self.profile.name, await self.maps(context, prompt.map_tokens(seat.window))
        else:
            profile, maps = "knowledge", [await asyncio.to_thread(self.knowledge.docs.prompt_map) or "/docs/ is empty."]
        today, settings = date.today().isoformat(), self.shell.settings
        shell = prompt.shell_note(settings.kind, settings.network) if "Bash" in tools.names else ""
        setup = prompt.build_setup(profile, seat.name, seat.window, tools.specs, maps, shell, today)
        return await self.instructed(setup)

    async def instructed(self, setup: Setup) -> Setup:
        return prompt.instructed(setup, self.config.instructions or await self.settings.get("instructions", ""))

    async def maps(self, context: Context, tokens: int) -> list[str]:
        """What the tree holds, for a prompt. Databases have `tokens`, and workflows and skills half as many each."""
        maps = [await each.prompt_map(context, tokens // len(self.databases)) for each in self.databases]
        maps.append(await asyncio.to_thread(self.knowledge.docs.prompt_map))
        if self.home.published.exists():
            maps.append(f"{paths.show(PUBLISHED)}/ holds the documents that people have published.")
        if "RunWorkflow" in self.profile.tools:
            maps.append(await self.workflows.prompt_map(tokens // 2))
        if self.skills:
            maps.append(await self.skills.prompt_map(context, tokens // 2))
        return [*filter(None, maps)]

    async def _readme_sections(self, context: Context) -> list[str]:
        return [await database.readme_section(context) for database in self.databases]


def open_store(address: Address, home: Home) -> Backend:
    if isinstance(address, Path):
        return SqliteBackend(address, home.locks, home.create)
    from tenfold.store.postgres import PostgresBackend

    return PostgresBackend(address.conninfo, str(address))


def _writers(config: Config, readers: Mapping[str, Address], folder: Path) -> dict[str, Address]:
    urls = {name: each.publish_url for name, each in config.databases.items() if each.publish_url is not None}
    writers = {name: parse_address(url, folder) for name, url in urls.items()}
    for name, address in writers.items():
        if isinstance(address, Path) != isinstance(readers[name], Path):
            raise ConfigError(f"In [databases.{name}], publish_url must lead to the same database as url.")
    return writers


def _server(config: McpConfig, folder: Path, seconds: float) -> Settings:
    command = [*map(os.path.expanduser, config.command[:1]), *config.command[1:], *config.args]
    return Settings(
        command, config.env, folder, config.url or "", config.headers, config.auto_approve, config.timeout or seconds
    )


def _options(config: DatabaseConfig, record: Record, query_seconds: float) -> Options:
    scope = {
        pattern: each if isinstance(each, str) else Through(each.through, each.column)
        for pattern, each in config.scope.items()
    }
    rules = Rules(config.mask, config.hide, scope, config.shared, config.include)
    return Options(
        record, config.notes, config.keys, config.labels, config.functions, rules, config.editable, query_seconds
    )
