"""Read the head of a SKILL.md. It is meant to be YAML, and often is not, so each key is read on its own."""

import re
from dataclasses import dataclass

_HEAD = re.compile(r"\A\s*(?:<!--.*?-->\s*)?---[ \t]*\r?\n(.*?)^(?:---|\.\.\.)[ \t]*\r?$\n?", re.DOTALL | re.MULTILINE)
_KEY = re.compile(r"""["']?([\w-]+)["']?[ \t]*[:：](.*)""")


@dataclass(frozen=True, slots=True)
class FrontMatter:
    """What a SKILL.md says of itself. Its body starts at `body_line`, counted from 1."""

    name: str
    description: str
    is_for_people: bool
    body_line: int


def read_front_matter(text: str) -> FrontMatter:
    head = _HEAD.match(text)
    blocks = _blocks(head[1]) if head else {}
    name, description, when, disabled = (
        _scalar(blocks.get(key, "")) for key in ("name", "description", "when-to-use", "disable-model-invocation")
    )
    body = text[head.end() if head else 0 :].lstrip("\r\n")
    paragraphs = re.split(r"\n\s*\n", re.sub(r"(?m)^#.*", "", body).strip(), maxsplit=1)
    description = " ".join(f"{description or paragraphs[0]} {when}".split())
    return FrontMatter(
        name.partition(" #")[0],
        description,
        disabled.lower().startswith(("true", "yes")),
        text.count("\n", 0, len(text) - len(body)) + 1,
    )


def _blocks(head: str) -> dict[str, str]:
    """Map each key to its text, with the lines that continue it."""
    lines = head.replace("\r\n", "\n").split("\n")
    margin = next((len(line) - len(line.lstrip()) for line in lines if line.strip()), 0)
    blocks: dict[str, str] = {}
    key = ""
    for line in lines:
        if start := _KEY.fullmatch(line, margin):
            key = start[1].lower().replace("_", "-")
            blocks[key] = start[2]
        elif key and not line.startswith("#", margin):
            blocks[key] += f"\n {line}"
    return blocks


def _scalar(block: str) -> str:
    """Read a value. Unquoted text is taken as it stands, since its writer did not mean ": " or " #" as YAML does."""
    text = block.strip()
    if text.startswith(("'", '"', "|", ">")):
        import yaml

        try:
            text = str(yaml.load(f"key: {text}", yaml.BaseLoader)["key"])
        except (yaml.YAMLError, ValueError, OverflowError):
            text = re.sub(r"""\A[|>][-+0-9]*|\A(["'])(.*)\1\Z""", lambda match: match[2] or "", text, flags=re.DOTALL)
    return " ".join(text.split())
