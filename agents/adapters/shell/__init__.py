"""Reading shell commands, and which of them agents are refused."""
