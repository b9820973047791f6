"""Which shell and git commands agents are refused."""
