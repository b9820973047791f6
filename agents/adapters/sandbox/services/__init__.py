"""Databases and other servers that run beside a repository's commands."""
