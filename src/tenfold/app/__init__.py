"""Tenfold and Session, the prompt, and the wiring that puts all the other parts together."""
