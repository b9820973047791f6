"""The names, messages and digests of commits."""
