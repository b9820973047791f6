"""Tools from MCP servers: a repository's own in the sandbox, and remote ones from the worker."""
