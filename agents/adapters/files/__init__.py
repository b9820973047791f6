"""File operations for agents, run on the host in a directory that their code also writes to."""
