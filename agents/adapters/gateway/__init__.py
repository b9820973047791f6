"""A sandbox's one way out: an HTTP proxy in the worker that knows what the sandbox is for.

`server.py` speaks the protocol, and asks a `Purpose` what may pass. See docs/security.md.
"""
