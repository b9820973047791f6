"""A sandbox's one way out: a server in the worker that knows what the sandbox is for.

`server.py` serves it as an HTTP proxy, which asks a `Purpose` what may pass, or as an `Endpoint`,
which answers every request itself. See docs/security.md.
"""
