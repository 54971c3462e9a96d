"""The web: searching it, fetching a page, and answering a file of queries."""
