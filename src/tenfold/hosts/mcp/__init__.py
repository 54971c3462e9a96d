"""Tenfold as an MCP server."""
