"""The definitions that a team keeps as files: topics in Markdown, and SELECTs that a query can use like tables."""
