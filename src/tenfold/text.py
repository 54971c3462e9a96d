"""Text as people save it, and text that is safe to send on."""

import codecs
import re

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SURROGATE = re.compile("[\ud800-\udfff]")


def marked_encoding(data: bytes) -> str | None:
    """The encoding that a byte order mark names."""
    return next((encoding for mark, encoding in _MARKS if data.startswith(mark)), None)


def detect_encoding(start: bytes) -> str | None:
    """The encoding of a file that begins with `start`, or None if it is not text."""
    if encoding := marked_encoding(start):
        return encoding
    if b"\0" not in start:
        if _decode(start, "utf-8") is not None:
            return "utf-8"
        # Statistics are unreliable on a few lines, and these two cover most files that are not UTF-8.
        if _is_chinese(_decode(start, "gb18030")):
            return "gb18030"
        if _is_western(_decode(start, "cp1252")):
            return "cp1252"

    from charset_normalizer import from_bytes

    guess = from_bytes(start).best()
    if guess and (b"\0" not in start or guess.encoding.startswith(("utf_16", "utf_32"))):
        return guess.encoding
    return None


def printable(text: str) -> str:
    """Spell out lone surrogates. Those that stand for undecodable bytes become `\\xNN`."""
    return text if text.isascii() else _SURROGATE.sub(_spell, text)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def one_line(text: str, width: int) -> str:
    line = " ".join(text[: width * 4].split())
    return line if len(line) <= width and len(text) <= width * 4 else line[: width - 1] + "…"


def _spell(match: re.Match[str]) -> str:
    code = ord(match[0])
    return f"\\x{code - 0xDC00:02x}" if 0xDC80 <= code <= 0xDCFF else f"\\u{code:04x}"


def _decode(start: bytes, encoding: str) -> str | None:
    try:
        # A sample may end inside a character, but a short file may not.
        return codecs.getincrementaldecoder(encoding)().decode(start, final=len(start) < 4096)
    except UnicodeDecodeError:
        return None


def _is_chinese(text: str | None) -> bool:
    """Nearly all of real Chinese is in GB 2312, and little of what other encodings turn into is."""
    wide = re.sub(r"[\x00-\x7f]", "", text or "")
    return bool(wide) and len(wide.encode("gb2312", "ignore")) >= 1.8 * len(wide)


def _is_western(text: str | None) -> bool:
    """Accented letters stand among plain ones, where other scripts come in runs."""
    return text is not None and not re.search(r"[^\x00-\x7f]{4}", text)
