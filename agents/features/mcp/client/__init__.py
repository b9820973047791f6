"""Talking to an MCP server through the official SDK, which takes a second to import."""
