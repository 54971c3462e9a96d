"""The tools of other MCP servers, as actions. The SDK is slow to import, so it loads with `connection`."""
