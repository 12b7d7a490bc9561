"""The MCP server for coding agents. It needs the extra `mcp`."""
