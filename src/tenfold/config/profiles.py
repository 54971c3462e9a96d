"""The profiles: which tools an agent has, and what it works on."""

from dataclasses import dataclass

BOT = "bot:"  # starts the name of a bot's user, and of no other
READING = ("List", "Read", "Grep")
WEB_TOOLS = ("WebSearch", "WebFetch")
_BUSINESS = (*READING, "Edit", "Write", "Skill", "QueryData", *WEB_TOOLS, "RunWorkflow")


@dataclass(frozen=True, slots=True)
class Profile:
    name: str
    tools: tuple[str, ...]
    on_project: bool = False  # the operator's workspace is the current folder


PROFILES = {
    profile.name: profile
    for profile in (
        Profile("business", _BUSINESS),
        Profile("analyst", (*_BUSINESS, "Bash")),
        Profile("knowledge", (*READING, "Skill", *WEB_TOOLS, "Bash")),
        Profile("coding", (*READING, "Edit", "Write", "Skill", "Bash"), on_project=True),
    )
}
