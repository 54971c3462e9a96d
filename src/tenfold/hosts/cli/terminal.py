"""Keep text from a database or a model from acting on the terminal."""

from tenfold.text import spell_controls


def escaped(text: str) -> str:
    return spell_controls(text.replace("\r\n", "\n"))
