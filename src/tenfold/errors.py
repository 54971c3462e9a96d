"""The errors that Tenfold raises on purpose. Each message names the cause and can be shown as it is."""

import difflib
from collections.abc import Iterable


class TenfoldError(Exception):
    """Something outside the program went wrong: a database, a file, a model or the store."""


class ConfigError(TenfoldError):
    """The config, an argument or the environment is wrong, so trying again will not help."""


def closest(name: str, candidates: Iterable[str]) -> str | None:
    """The candidate that `name` is most likely a slip for."""
    by_spelling = {_spelling(candidate): candidate for candidate in candidates}
    wanted = _spelling(name[:200])
    unqualified = [spelling for spelling in by_spelling if spelling.rpartition(".")[2] == wanted]
    matches = [wanted] if wanted in by_spelling else unqualified
    matches = matches or difflib.get_close_matches(wanted, by_spelling, 1, 0.65)
    return by_spelling[matches[0]] if matches else None


def did_you_mean(name: str, candidates: Iterable[str], prefix: str = "") -> str:
    """A sentence to append to an error, or nothing."""
    match = closest(name, candidates)
    return f" Did you mean {prefix}{match}?" if match else ""


def _spelling(name: str) -> str:
    return name.casefold().replace("_", "").replace('"', "")
