"""Tell a text's encoding from its bytes."""

import codecs
import re

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_WIDE_ENCODINGS = ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
# What a file with no NUL can be taken for, besides UTF-8. In all of them, ASCII is itself.
LEGACY_ENCODINGS = (
    *("gb18030", "big5", "cp932", "euc_jp", "cp949", "cp874", "koi8_r", "mac_roman", "cp850", "cp866"),
    *(f"cp{number}" for number in range(1250, 1259)),
    *("iso8859_2", "iso8859_5", "latin_1"),
)
# In the order in which they are tried. Each alphabet is that of a language, but the first is all of western Europe's.
_ALPHABETS = (
    ("cp1252", "àáâãäåæçèéêëìíîïñòóôõöøùúûüßœ"),
    ("cp1250", "ąćęłńóśźż"),
    ("cp1250", "áäčďéěíľňóôřšťúůýžćđ"),
    ("cp1254", "âçğıi̇öşü"),
    ("mac_roman", "àáâãäåæçèéêëìíîïñòóôõöøùúûüß"),
)


def detect_encoding(start: bytes) -> str | None:
    """The encoding of a file that begins with `start`, or None if it is not text. A mark decodes as U+FEFF."""
    if encoding := next((encoding for mark, encoding in _MARKS if start.startswith(mark)), None):
        return encoding
    is_utf8 = _decode(start, "utf-8") is not None
    if b"\0" in start:
        if is_utf8 and start.count(0) * 20 < len(start) and not re.search(rb"[\x01-\x08]", start):
            return "utf-8"  # as a fixed-width export leaves it
        wide = [each for each in _WIDE_ENCODINGS if (text := _decode(start, each)) and not re.search("[\0-\x08]", text)]
        return _by_statistics(start, wide) if wide else None
    if is_utf8:
        return "utf-8"
    # Statistics are unreliable on a few lines, or on a table of names, and these cover most such files.
    if encoding := _east_asian(start) or _damaged_utf8(start) or _latin(start):
        return encoding
    whole_lines = start[: start.rfind(b"\n") + 1] if len(start) >= 4096 else start
    return _by_statistics(whole_lines or start, [*LEGACY_ENCODINGS])


def _east_asian(start: bytes) -> str | None:
    """Chinese, Korean and EUC Japanese use the same bytes, and Chinese can be read into any of them."""
    text = _decode(start, "gb18030") or ""
    wide = set(re.sub(r"[\x00-\x7f]", "", text))
    # One alone in a Latin word is two accented letters, as in Größe.
    apart = set(re.sub(r"(?<=[A-Za-z])[^\x00-\x7f](?![^\x00-\x7f])|[\x00-\x7f]", "", text))
    common = {each for each in wide if b"\xa1" <= each.encode("gb2312", "ignore") < b"\xd8"}
    if len(common) * 2 <= len(wide) or not common & apart:
        return None
    if len(re.findall("[ぁ-ヶ]", "".join(wide))) * 5 > len(wide) and _decode(start, "euc_jp"):
        return "euc_jp"
    hangul = set(re.findall("[가-힣]", _decode(start, "euc_kr") or ""))
    return "cp949" if len(hangul) >= max(10, len(wide) * 0.95) else "gb18030"


def _damaged_utf8(start: bytes) -> str | None:
    valid = len(start.decode(errors="ignore").encode()) - len(start.decode("ascii", "ignore"))
    return "utf-8" if valid >= 2 * start.decode(errors="replace").count("\ufffd") else None


def _latin(start: bytes) -> str | None:
    """Accented letters stand among plain ones, where other scripts come in runs."""
    if re.search(rb"[\x80-\xff]{5}", start):
        return None
    for encoding, alphabet in _ALPHABETS:
        if text := _decode(start, encoding):
            in_words = "".join(re.findall(r"(?<=[A-Za-z])[^\x00-\x7f]+(?=[A-Za-z])", text)).lower()
            letters = re.sub(r"[\W\d_ºª²³µ]", "", text.lower())
            if (encoding == "cp1252" or not letters.isascii()) and all(
                each in alphabet or each.isascii() or each in "’´–—…·°\xa0\xad" for each in {*in_words, *letters}
            ):
                return encoding
    return "cp1252" if _decode(start, "cp1252") and not re.search(rb"[\x80-\xff]{4}", start) else None


def _by_statistics(start: bytes, candidates: list[str]) -> str | None:
    from charset_normalizer import from_bytes

    guess = from_bytes(start, cp_isolation=candidates, preemptive_behaviour=False).best()
    return guess.encoding if guess else None


def _decode(start: bytes, encoding: str) -> str | None:
    try:
        # A sample may end inside a character, but a short file may not.
        return codecs.getincrementaldecoder(encoding)().decode(start, final=len(start) < 4096)
    except UnicodeDecodeError:
        return None
