"""Outside agents: programs such as Claude Code that work as a coder. See docs/outside-agents.md."""
