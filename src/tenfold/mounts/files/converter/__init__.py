"""The document converter, a program of its own that starts in __main__.py.

It loads little, so that it starts quickly.
"""
