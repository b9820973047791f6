"""Importing a module here registers its pages."""

from agents.admin import (
    approvals,
    audit,
    checkpoints,
    memories,
    plans,
    repositories,
    site,
    tasks,
    usage,
    users,
)

__all__ = [
    "approvals",
    "audit",
    "checkpoints",
    "memories",
    "plans",
    "repositories",
    "site",
    "tasks",
    "usage",
    "users",
]
