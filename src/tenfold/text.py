"""Text as people save it, and text that is safe to send on."""

import codecs
import re

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
# What a file with no NUL can be taken for, besides UTF-8. In all of them, ASCII is itself.
LEGACY_ENCODINGS = (
    *("gb18030", "big5", "cp932", "euc_jp", "cp949", "cp874", "koi8_r", "mac_roman", "cp850", "cp866"),
    *(f"cp{number}" for number in range(1250, 1259)),
    *("iso8859_2", "iso8859_5", "latin_1"),
)
_SURROGATE = re.compile("[\ud800-\udfff]")
_TERMINAL_CODES = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|[ -/]*[0-~])|\x07")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def marked_encoding(data: bytes) -> str | None:
    """The encoding that a byte order mark names. It leaves the mark in the text, as U+FEFF."""
    return next((encoding for mark, encoding in _MARKS if data.startswith(mark)), None)


def detect_encoding(start: bytes) -> str | None:
    """The encoding of a file that begins with `start`, or None if it is not text."""
    if encoding := marked_encoding(start):
        return encoding
    if b"\0" in start:
        wide = ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
        candidates = [each for each in wide if (text := _decode(start, each)) and not re.search("[\0-\x08]", text)]
    elif _decode(start, "utf-8") is not None or _is_damaged_utf8(start):
        return "utf-8"
    # Statistics are unreliable on a few lines, and these two cover most files that are not UTF-8.
    elif _is_chinese(_decode(start, "gb18030")):
        return "gb18030"
    elif _is_western(_decode(start, "cp1252")):
        return "cp1252"
    else:
        candidates = [*LEGACY_ENCODINGS]
    if not candidates:
        return None

    from charset_normalizer import from_bytes

    # A sample may end inside a character.
    whole = start[: start.rfind(b"\n") + 1] if len(start) >= 4096 and b"\0" not in start else start
    guess = from_bytes(whole or start, cp_isolation=candidates, preemptive_behaviour=False).best()
    return guess.encoding if guess else None


def plain_text(output: bytes) -> str:
    """A program's output as a terminal would leave it: no colours, and only the last state of a progress bar."""
    text = _TERMINAL_CODES.sub("", output.decode(errors="backslashreplace"))
    if "\r" in text:
        text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    return spell_controls(text)


def spell_controls(text: str) -> str:
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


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


def _is_damaged_utf8(start: bytes) -> bool:
    text = start.decode(errors="replace")
    return len(text) - len(text.encode("ascii", "ignore")) > 5 * text.count("\ufffd")


def _is_chinese(text: str | None) -> bool:
    """Nearly all of real Chinese is in GB 2312, and little of what other encodings turn into is."""
    wide = re.sub(r"[\x00-\x7f]", "", text or "")
    return bool(wide) and len(wide.encode("gb2312", "ignore")) >= 1.8 * len(wide)


def _is_western(text: str | None) -> bool:
    """Accented letters stand among plain ones, where other scripts come in runs."""
    return text is not None and not re.search(r"[^\x00-\x7f]{4}", text)
