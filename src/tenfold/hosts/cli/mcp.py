"""tenfold mcp: serve the tools to another program's model."""

from typing import Annotated

import typer

from tenfold.app.session import Session
from tenfold.app.wiring import assemble
from tenfold.errors import ConfigError
from tenfold.hosts.cli import options

DEFAULT_PORT = 8710


def mcp(
    http: Annotated[bool, typer.Option("--http", help="Serve over HTTP, to users who have a token.")] = False,
    port: Annotated[int | None, typer.Option(min=0, max=65_535, help=f"For HTTP. Default: {DEFAULT_PORT}.")] = None,
    host: Annotated[str | None, typer.Option(metavar="ADDRESS", help="For HTTP. Default: 127.0.0.1.")] = None,
    elicitation: Annotated[bool, typer.Option(help="Let the person at the host approve their own runs.")] = True,
    config: options.Config = None,
    db: options.Db = None,
    user: options.User = None,
    session: options.SessionId = None,
    model: options.Model = None,
    profile: options.Profile = None,
) -> None:
    """Serve the tools over MCP, on standard input and output or over HTTP. It needs no model."""
    runtime = assemble(config, db, model, profile)
    http = http or port is not None or host is not None
    if http and (user or session):
        raise ConfigError("Over HTTP the token names the user, so --user and --session do not apply.")
    if http and not runtime.config.tokens and not options.run_once(runtime, runtime.storage.accounts.list()):
        raise ConfigError("Over HTTP each user needs a token. Run `tenfold users add NAME`, or fill in [tokens].")
    for name in runtime.config.tokens if http else [user]:
        Session(runtime, session, name, None)  # a bad name is refused now, not at each call
    with options.running(runtime, connect=False) as runner:
        from tenfold.hosts.mcp.transports import serve_http, serve_stdio

        if http:
            serving = serve_http(
                runtime, host or "127.0.0.1", DEFAULT_PORT if port is None else port, elicits=elicitation
            )
        else:
            serving = serve_stdio(runtime, user, session, elicits=elicitation)
        runner.run(options.until_told_to_end(serving))
