"""Turn bytes into text.

Valid UTF-8 is taken as it is, and a byte order mark or a declared encoding is believed. For anything else, chardet
guesses. It is imported only then, since loading it takes longer than most calls do.

chardet has no option for two things, so each has a rule here. Text that is mostly valid UTF-8 is UTF-8 with stray
bytes. And Windows-1252 wins a near tie with Windows-1250, which is much rarer.
"""

import codecs
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

SAMPLE_BYTES = 65_536  # how much of a large file is enough to tell its encoding
EVIDENCE_BYTES = 4096  # how much of the text that is not ASCII chardet is shown
NEAR_TIE = 0.9  # the share of the best guess's confidence that makes another as good

# These are the encodings that a guess can name, besides Unicode's own. Grep spells its pattern in each of them for
# ripgrep, so the list is closed, and holds only encodings in which ASCII stands for itself.
LEGACY_ENCODINGS = (
    *("gb18030", "big5hkscs", "cp932", "euc_jis_2004", "cp949", "cp874", "koi8-r", "mac-roman", "cp850", "cp866"),
    *(f"cp{number}" for number in range(1250, 1259)),
    *("iso8859-2", "iso8859-5"),
)
_UNICODE_ENCODINGS = ("utf-32-le", "utf-32-be", "utf-8", "utf-16-le", "utf-16-be")  # UTF-32's mark starts as UTF-16's
_BYTE_ORDER_MARKS = {"\ufeff".encode(name): name for name in _UNICODE_ENCODINGS}
# Pages that declare one of these often hold characters of its superset, so browsers read them as that.
_SUPERSETS = {"gb2312": "gb18030", "gbk": "gb18030", "iso8859-1": "cp1252", "shift_jis": "cp932", "euc_kr": "cp949"}
_INVALID_BYTE = r"[\udc80-\udcff]"  # as "surrogateescape" decodes one
_VALID_CHARACTER = rf"(?<!{_INVALID_BYTE})[^\x00-\x7f\udc80-\udcff](?!{_INVALID_BYTE})"


@dataclass(frozen=True, slots=True)
class Encoding:
    """`name` is that of a Python codec, which decodes a byte order mark as U+FEFF.

    `confidence` is chardet's, from 0 to 1, and None if the encoding is not a guess.
    """

    name: str
    confidence: float | None = None

    @property
    def is_guess(self) -> bool:
        return self.confidence is not None


def encoding_of(data: bytes, unlikely: Collection[str] = ()) -> Encoding | None:
    """Find the encoding of a whole file, or of `SAMPLE_BYTES` of one. Return None if it is not text.

    A guess never names one of the `unlikely` encodings.
    """
    for mark, name in _BYTE_ORDER_MARKS.items():
        if data.startswith(mark):
            return Encoding(name)
    if b"\0" in data:  # UTF-16 and many binary files are valid UTF-8 too
        is_short = len(data) in (2, 4, 6, 8)  # chardet needs five characters to know UTF-16, so fewer are repeated
        return _guess(data * 8 if is_short else data, SAMPLE_BYTES, unlikely)
    if _is_mostly_utf8(data):
        return Encoding("utf-8")
    # Lines of plain ASCII read the same in every encoding, and would outweigh the few that tell them apart.
    telling = dict.fromkeys(line for line in data.splitlines(keepends=True) if not line.isascii())
    return _guess(b"".join(telling), EVIDENCE_BYTES, unlikely)


def decode(data: bytes, *declared: str | None) -> str:
    """Decode `data`, with U+FFFD for each invalid byte. `declared` are the encodings that it is said to be in.

    Valid UTF-8 and a byte order mark outrank a declaration, which is often only a server's default.
    """
    with suppress(UnicodeDecodeError):
        if b"\0" not in data and b"\x1b$" not in data:  # UTF-16 and ISO-2022 can pass for UTF-8
            return data.decode("utf-8-sig")
    for name in () if data.startswith((*_BYTE_ORDER_MARKS,)) else filter(None, declared):
        with suppress(LookupError, ValueError):
            return data.decode(_SUPERSETS.get(codecs.lookup(name).name, name))
    encoding = encoding_of(data) or Encoding("utf-8")
    return data.decode(encoding.name, "replace").removeprefix("\ufeff")


def _is_mostly_utf8(data: bytes) -> bool:
    """Say whether valid characters outside ASCII are at least as many as invalid bytes.

    A character next to an invalid byte does not count, since other encodings make those by chance.
    """
    is_whole = len(data) != SAMPLE_BYTES  # a sample may end inside a character
    with suppress(UnicodeDecodeError):
        codecs.utf_8_decode(data, "strict", is_whole)
        return True
    text, _ = codecs.utf_8_decode(data, "surrogateescape", is_whole)
    return len(re.findall(_VALID_CHARACTER, text)) >= len(re.findall(_INVALID_BYTE, text))


def _guess(data: bytes, most_bytes: int, unlikely: Collection[str]) -> Encoding | None:
    import chardet

    candidates = [name for name in ("ascii", *_UNICODE_ENCODINGS, *LEGACY_ENCODINGS) if name not in unlikely]
    ranking = chardet.detect_all(
        data,
        ignore_threshold=True,
        max_bytes=most_bytes,
        include_encodings=candidates,
        no_match_encoding=None,
        compat_names=False,
    )
    name, confidence = ranking[0]["encoding"], ranking[0]["confidence"]
    if name in ("ascii", "utf-8"):
        return Encoding("utf-8")
    as_good = [each["encoding"] for each in ranking if each["confidence"] >= NEAR_TIE * confidence]
    if name == "cp1250" and "cp1252" in as_good:
        return Encoding("cp1252", confidence)
    return Encoding(name, confidence) if name else None
