"""An estimate of tokens that errs on the high side, with no tokenizer.

Four characters to a token holds for English prose only. Tables are digits and punctuation, which some
tokenizers take one by one, and a Chinese character often costs more than one token.
"""

import string
from bisect import bisect_right

MOST_CHARACTERS_PER_TOKEN = 6  # A run of spaces is the cheapest text.


def _twelfths(byte: int) -> int:
    if byte >= 0x80:
        return 6  # A Chinese character is three bytes.
    if chr(byte) in string.ascii_lowercase:
        return 4
    if chr(byte) in string.ascii_uppercase:
        return 10
    return 2 if chr(byte) == " " else 12


_COSTS = bytes(_twelfths(byte) for byte in range(256))


def estimate_tokens(text: str) -> int:
    costs = text.encode("utf-8", "surrogatepass").translate(_COSTS)
    return (sum(costs) + 11) // 12


def clip_to_tokens(text: str, tokens: int) -> str:
    """Give the longest start of `text` that fits."""
    lengths = range(1, min(len(text), tokens * MOST_CHARACTERS_PER_TOKEN) + 1)
    return text[: bisect_right(lengths, tokens, key=lambda length: estimate_tokens(text[:length]))]
