"""Decide whether a question goes to the fast model or the main one."""

import re

from tenfold.engine.tokens import estimate_tokens

EASY_TOKENS = 60
_HARD = re.compile(
    r"\b(why|compar\w*|versus|vs|differen\w*|analy[sz]\w*|explain\w*|trends?|summari[sz]e|debug\w*|design|plan"
    r"|step by step|write|draft|fix|change|update|edit|create|add|delete|run|send|chart|every|each)\b"
    r"|为什么|比较|对比|区别|分析|解释|趋势|总结|设计|写|修改|更新|创建|删除|运行|发送",
    re.IGNORECASE,
)


def why_hard(question: str) -> str:
    """Say why a question needs the main model, or return an empty string if it does not.

    This calls no model. A wrong guess costs little, since the main model can take over.
    """
    if estimate_tokens(question) > EASY_TOKENS or "\n" in question.strip():
        return "it is long, or has files"
    if len(re.findall("[?？]", question)) > 1:
        return "it is several questions"
    return f"it has the word {word[0]!r}" if (word := _HARD.search(question)) else ""
