"""Convert captions to Markdown."""

import html
import re

from tenfold.errors import TenfoldError

PARAGRAPH_SECONDS = 30
_CUE = re.compile(r"^\s*(?:(\d+):)?(\d\d?):(\d\d)[.,]\d+\s*-->.*$((?:\n.+)*)", re.MULTILINE)


def from_captions(text: str, url: str = "") -> str:
    """Convert WebVTT or SubRip to a line for each half minute, which starts with its time."""
    paragraphs: list[tuple[int, list[str]]] = []
    last = ""
    for hours, minutes, seconds, lines in _CUE.findall(re.sub(r"\r\n?", "\n", text)):
        at = (int(hours or 0) * 60 + int(minutes)) * 60 + int(seconds)
        for line in (" ".join(html.unescape(_untagged(each)).split()) for each in lines.split("\n")):
            if line and line != last:  # automatic captions roll, so each line comes again
                if not paragraphs or at >= paragraphs[-1][0] + PARAGRAPH_SECONDS:
                    paragraphs.append((at, []))
                paragraphs[-1][1].append(last := line)
    if not paragraphs:
        raise TenfoldError("It holds no captions.")

    def time(at: int) -> str:
        clock = f"[{at // 3600}:{at // 60 % 60:02}:{at % 60:02}]"
        return f"{clock}({url}{'&' if '?' in url else '?'}t={at})" if url else clock

    return "".join(f"{time(at)} {' '.join(lines)}\n\n" for at, lines in paragraphs)


def _untagged(line: str) -> str:
    with_speakers = re.sub(r"<v(?:\.\S+)? ([^<>]+)>", r"\1: ", line)
    return re.sub(r"</?(?:[biucv]|font|lang|ruby|rt)\b[^<>]*>|<[0-9:.]{9,}>|\{\\[^{}]*\}", "", with_speakers)
