"""Each kind of source gives its items, and fetches only those that have changed."""
