"""A program of its own, in __main__.py. It imports nothing of Tenfold's, so that it starts quickly."""
