"""The masks as docs/security.md describes them, written without any of Tenfold's code."""

import hmac
import re

KEY = "a key for the tests to hash with"


def hashed(value):
    return None if value is None else "h_" + hmac.new(KEY.encode(), str(value).encode(), "sha256").hexdigest()[:16]


def partial(value):
    if value is None:
        return None
    text = str(value)
    if re.fullmatch(r"[^@ ]+@[^@ ]+\.[^@ ]+", text):
        return f"{text[0]}***@{text.partition('@')[2]}"
    if len(text) >= 8:
        return f"{text[:3] if len(text) >= 11 else ''}****{text[-4:]}"
    return f"{text[0]}***" if len(text) >= 2 else "****"
