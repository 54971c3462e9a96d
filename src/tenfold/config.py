"""Read tenfold.toml. Nothing in it is ignored: a key that is not known is an error."""

import io
import os
import re
import shlex
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    JsonValue,
    Tag,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from tenfold.charsets import detect_encoding
from tenfold.errors import ConfigError, did_you_mean
from tenfold.tree.paths import RESERVED

DEFAULT_FILE = Path("tenfold.toml")
SOURCE_NAME = r"\w[\w.-]{0,59}"
LARGEST_BYTES = 4 << 20

Names = Annotated[
    list[str], BeforeValidator(lambda each: [each] if isinstance(each, str) else each), Field(min_length=1)
]
Seconds = Annotated[float, Field(gt=0, le=86_400)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, protected_namespaces=())


def _joined(table: Any) -> Any:
    """TOML reads an unquoted `users.email = …` as a table within a table. Take it as it was meant."""
    if not isinstance(table, dict):
        return table
    joined: dict[str, Any] = {}
    for key, value in table.items():
        nested = isinstance(value, dict) and value and not value.keys() & {"through"}
        for name, each in ({f"{key}.{k}": v for k, v in _joined(value).items()} if nested else {key: value}).items():
            if joined.setdefault(name, each) != each:
                raise ValueError(f"names {name} twice")
    return joined


class ThroughConfig(_Section):
    through: str
    column: str | None = None


_Scope = Annotated[
    Annotated[str, Tag("")] | Annotated[ThroughConfig, Tag("{}")],
    Discriminator(lambda scope: "{}" if isinstance(scope, dict) else ""),
]


class DatabaseConfig(_Section):
    url: str = Field(repr=False)
    publish_url: str | None = Field(default=None, repr=False)
    editable: list[str] | None = None
    mask: Annotated[dict[str, Literal["redact", "partial", "hash", "none"]], BeforeValidator(_joined)] = {}
    hide: list[str] = []
    scope: Annotated[dict[str, _Scope], BeforeValidator(_joined)] = {}
    shared: list[str] = []
    include: list[str] | None = None
    notes: dict[str, str] = {}
    keys: dict[str, Names] = {}
    labels: dict[str, Names] = {}
    functions: list[str] = []


class LimitsConfig(_Section):
    # The estimate of tokens can be low for rare scripts, so the most allowed leaves room under 25,000.
    result_tokens: int = Field(default=10_000, ge=500, le=20_000)
    rows: int = Field(default=100, ge=1, le=10_000)
    query_seconds: Seconds = 30
    export_seconds: Seconds = 600
    context_tokens: int | None = Field(default=None, ge=4096)
    steps: int = Field(default=40, ge=1)
    fast_steps: int = Field(default=4, ge=1)
    question_tokens: int = Field(default=2_000_000, ge=1)
    question_seconds: Seconds = 1800
    run_seconds: Seconds = 600
    model_calls_per_minute: float | None = Field(default=None, gt=0)
    subagents: int = Field(default=8, ge=1, le=256)
    subagent_depth: int = Field(default=2, ge=0, le=5)


class SessionsConfig(_Section):
    keep_days: float | None = Field(default=None, gt=0)


Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


class SandboxConfig(_Section):
    kind: Literal["bubblewrap", "none"] = "bubblewrap"
    read_only: list[str] = []
    env: dict[Variable, str] = Field(default={}, repr=False)
    network: bool = False
    seconds: Seconds = 120
    longest_seconds: Seconds = 1800
    memory_mb: int = Field(default=4096, ge=64, le=1 << 24)
    processes: int = Field(default=1024, ge=8, le=1 << 20)
    output_mb: int = Field(default=100, ge=1, le=1 << 20)


def _signing_key(secret: str) -> str:
    if not re.fullmatch(r"whsec_([A-Za-z0-9+/]{4}){8,}([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?", secret):
        raise ValueError('should be "whsec_" and 24 bytes or more in base64, as from `openssl rand -base64 32`')
    return secret


def _http(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s/]\S*", url):
        raise ValueError("should be an http:// or https:// URL")
    return url


def _domain(name: str) -> str:
    if not re.fullmatch(r"\*|(\*\.)?[\w-]+(\.[\w-]+)*", name):
        raise ValueError("should be a name such as example.com, with no scheme, port or path")
    return name


Url = Annotated[str, AfterValidator(_http)]
Language = Literal[
    "arabic", "danish", "dutch", "english", "finnish", "french", "german", "greek", "hungarian", "italian", "norwegian",
    "portuguese", "romanian", "russian", "spanish", "swedish", "tamil", "turkish",
]  # fmt: skip


class SourceConfig(_Section):
    path: str = ""
    link: Url = ""
    git: str = Field(default="", repr=False)
    branch: str = ""
    token: str = Field(default="", repr=False)
    site: Url = Field(default="", repr=False)
    youtube: Url = ""
    languages: Names = []
    include: Names = []
    exclude: Names = []

    @property
    def is_folder(self) -> bool:
        return not (self.git or self.site or self.youtube)

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> "SourceConfig":
        kinds = {"git": {"branch", "token", "path"}, "site": set(), "youtube": {"languages"}, "path": {"link"}}
        if not (kind := next((each for each in kinds if getattr(self, each)), None)):
            raise ValueError("needs one of path, git, site and youtube")
        if stray := self.model_fields_set - {kind, "include", "exclude", *kinds[kind]}:
            raise ValueError(f"has {kind}, so it cannot have {min(stray)}")
        return self


class KnowledgeConfig(_Section):
    language: Language = "english"
    glossary: dict[str, Names] = {}
    sync_minutes: float | None = Field(default=None, gt=0)
    embedder: str | None = None
    embedder_url: Url | None = None
    reranker: Annotated[str, Field(pattern="^local:.+")] | None = None


class WebConfig(_Section):
    search: Literal["searxng", "brave", "tavily", "ddgs", "none"] | None = None
    search_url: Url | None = Field(default=None, repr=False)
    searches_per_second: float | None = Field(default=None, gt=0)
    allow_domains: list[Annotated[str, AfterValidator(_domain)]] = []
    allow_private: list[str] = []
    fetch_seconds: Seconds = 30
    concurrency: int = Field(default=8, ge=1, le=256)
    pages: int = Field(default=3, ge=0, le=8)
    batch_approval: int = Field(default=200, ge=0)


class WebhookConfig(_Section):
    url: Url = Field(repr=False)
    secret: Annotated[str, AfterValidator(_signing_key)] | None = Field(default=None, repr=False)


def _words(command: Any) -> Any:
    return shlex.split(command) if isinstance(command, str) else command


class McpConfig(_Section):
    command: Annotated[list[str], BeforeValidator(_words)] = Field(default=[], repr=False)
    args: list[str] = Field(default=[], repr=False)  # as other programs' configs have it
    env: dict[Variable, str] = Field(default={}, repr=False)
    url: Url | None = Field(default=None, repr=False)
    headers: dict[str, Annotated[str, Field(pattern=r"^[ -~]*$")]] = Field(default={}, repr=False)
    auto_approve: list[str] = []
    timeout: Seconds | None = None


Secret = Annotated[str, Field(pattern=r"^[!-~]*$", min_length=16)]


class ServerConfig(_Section):
    proxy_header: str = "X-Forwarded-User"
    proxy_secret: Secret | None = Field(default=None, repr=False)
    requests_per_minute: int = Field(default=600, ge=1)
    questions_at_once: int = Field(default=5, ge=1)
    upload_mb: int = Field(default=200, ge=1)


class GitHubConfig(_Section):
    mention: str = Field(pattern=r"^@?[\w-]+$")
    token: str = Field(repr=False, pattern=r"^[!-~]+$")
    secret: Secret = Field(repr=False)
    api_url: Url = "https://api.github.com"
    anyone: bool = False
    full_access: bool = False


class DiscordConfig(_Section):
    public_key: str = Field(pattern=r"^[0-9a-fA-F]{64}$")
    guilds: Names
    api_url: Url = "https://discord.com/api/v10"
    full_access: bool = False


class BotsConfig(_Section):
    github: GitHubConfig | None = None
    discord: DiscordConfig | None = None


class Config(_Section):
    model: str | None = None
    fast_model: str | None = None
    model_options: dict[str, JsonValue] = {}
    profile: Literal["business", "analyst", "knowledge", "coding"] = "business"
    store: str | None = Field(default=None, repr=False)
    workers: bool = False
    instructions: str = ""
    workspace: str | None = None
    skills: str | None = None
    workflows: str | None = None
    auto_approve: list[str] = []
    webhook: Annotated[
        WebhookConfig | None, BeforeValidator(lambda url: {"url": url} if isinstance(url, str) else url)
    ] = None
    hash_key: str | None = Field(default=None, repr=False, min_length=16)
    databases: dict[str, DatabaseConfig] = {}
    users: dict[str, dict[str, JsonValue]] = {}
    tokens: dict[str, Secret] = Field(default={}, repr=False)
    sources: dict[str, SourceConfig] = {}
    knowledge: KnowledgeConfig = KnowledgeConfig()
    web: WebConfig = WebConfig()
    mcp: dict[str, McpConfig] = {}
    sandbox: SandboxConfig = SandboxConfig()
    limits: LimitsConfig = LimitsConfig()
    sessions: SessionsConfig = SessionsConfig()
    server: ServerConfig = ServerConfig()
    bots: BotsConfig = BotsConfig()


_SECTIONS: dict[str, type[_Section]] = {
    "databases": DatabaseConfig,
    "sources": SourceConfig,
    "knowledge": KnowledgeConfig,
    "web": WebConfig,
    "server": ServerConfig,
    "bots": BotsConfig,
    "bots.github": GitHubConfig,
    "bots.discord": DiscordConfig,
    "mcp": McpConfig,
    "sandbox": SandboxConfig,
    "webhook": WebhookConfig,
    "limits": LimitsConfig,
    "sessions": SessionsConfig,
}


def load_config(file: Path, overrides: Mapping[str, str]) -> tuple[Config, Mapping[str, str]]:
    """The config, and the environment with the .env beside it filled in underneath."""
    text = _read(file)
    environment = {**read_dotenv(file.with_name(".env")), **os.environ}
    try:
        data = _expand(tomllib.loads(text), environment, file)
    except RecursionError:
        raise ConfigError(f"{file} is nested too deeply.") from None
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"at line (\d+)", str(error))
        typographic = line and re.search("[“”‘’＝\xa0\u3000]", text.split("\n")[int(line[1]) - 1])
        hint = f" That line has the character {typographic[0]!r}: type a plain one." if typographic else ""
        raise ConfigError(f"{file} is not valid TOML: {error}.{hint}") from None
    sandbox = data.get("sandbox")
    if isinstance(sandbox, dict) and isinstance(names := sandbox.get("env"), list):  # these are passed on, if set
        sandbox["env"] = {name: environment[name] for name in map(str, names) if name in environment}
    return parse_config(data | overrides, f"{file}: "), environment


def parse_config(data: Mapping[str, Any], source: str = "") -> Config:
    try:
        config = Config.model_validate(data)
    except ValidationError as error:
        # A misspelt key is also a missing one, and the spelling is the cause.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        raise ConfigError(source + _describe(first)) from None
    for name in config.databases:
        if name in RESERVED or not re.fullmatch(r"\w[\w-]*", name):
            raise ConfigError(
                f"{source}a database cannot be called {name!r}. Use letters, digits, _ and -, "
                f"and none of {', '.join(sorted(RESERVED))}."
            )
    for name in config.sources:
        if name == "published" or not re.fullmatch(SOURCE_NAME, name):
            raise ConfigError(
                f"{source}a source cannot be called {name!r}. Use letters, digits and _.-, and not `published`."
            )
    for name, server in config.mcp.items():
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise ConfigError(f"{source}an MCP server cannot be called {name!r}. Use letters, digits and _.-")
        stdio, http = server.command or server.args or server.env, server.url or server.headers
        if (stdio and http) or not (server.command or server.url):
            raise ConfigError(f"{source}[mcp.{name}] takes a command with its env, or else a url with its headers.")
    if len({*config.tokens.values()}) < len(config.tokens):
        raise ConfigError(f"{source}two users have the same token.")
    return config


def _describe(error: ErrorDetails) -> str:
    """Without the value, which may be a secret."""
    *section, key = (str(part) for part in error["loc"] if part not in ("", "{}"))
    name = ".".join([*section, key])
    if error["type"] == "extra_forbidden":
        within = _SECTIONS.get(".".join(section)) or (_SECTIONS[section[0]] if section else Config)
        known = (ThroughConfig if "{}" in error["loc"] else within).model_fields
        return f"unknown key {name}.{did_you_mean(key, known)} The keys there are: {', '.join(known)}."
    if len(section) > 2 and section[0] == "databases" and (own := error["loc"][3]) in DatabaseConfig.model_fields:
        return f"{own} is under [{'.'.join(section[:3])}]. Move it above that heading, to [databases.{section[1]}]."
    if key == "[key]":
        return f"{'.'.join(section)} is not a variable's name."
    if error["type"] == "missing":
        return f"{name} is missing."
    if error["type"] in ("model_type", "dict_type"):
        return f"{name} should be a table, such as [{name}] with keys under it."
    return f"{name} {re.sub('^(Input|String|Value error,) ', '', error['msg'])}."


def _read(file: Path) -> str:
    try:
        with file.open("rb") as opened:
            data = opened.read(LARGEST_BYTES + 1)
    except FileNotFoundError:
        raise ConfigError(f"There is no {file}. Write one with `tenfold init --db URL`, or pass --db.") from None
    except OSError as error:
        raise ConfigError(f"Cannot read {file}: {error.strerror}.") from None
    if data.startswith(b"SQLite format 3"):
        raise ConfigError(f"{file} is a SQLite database, not a config. Pass it as --db, or db= in Python.")
    encoding = detect_encoding(data) if len(data) <= LARGEST_BYTES else None
    if encoding is None:
        raise ConfigError(f"{file} is not a text file of at most {LARGEST_BYTES >> 20} MB.")
    try:
        return re.sub(r"\r+\n?", "\n", data.decode(encoding)).lstrip("\ufeff")
    except UnicodeDecodeError:
        raise ConfigError(f"{file} is not valid {encoding}. Save it as UTF-8.") from None


def read_dotenv(file: Path) -> dict[str, str]:
    if not file.is_file():
        return {}
    from dotenv import dotenv_values

    values = dotenv_values(stream=io.StringIO(_read(file)), interpolate=False)
    return {name: value for name, value in values.items() if value is not None}


def _expand(value: Any, environment: Mapping[str, str], file: Path) -> Any:
    """Fill in each ${NAME}. $${NAME} is left as ${NAME}."""

    def variable(match: re.Match[str]) -> str:
        if match[1]:
            return match[0][1:]
        if not environment.get(match[2]):
            raise ConfigError(f"{file} uses {match[0]}, which is not set. Export it, or put it in .env beside it.")
        return environment[match[2]]

    if isinstance(value, str):
        if "\0" in value:
            raise ConfigError(f"{file} has a NUL character in a value.")
        return re.sub(r"(\$?)\$\{(\w+)\}", variable, value)
    if isinstance(value, list):
        return [_expand(item, environment, file) for item in value]
    if isinstance(value, dict):
        return {key: _expand(item, environment, file) for key, item in value.items()}
    return value
