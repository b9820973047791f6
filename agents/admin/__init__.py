"""Importing a module here registers its pages."""

from agents.admin import (
    approvals,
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
    "checkpoints",
    "memories",
    "plans",
    "repositories",
    "site",
    "tasks",
    "usage",
    "users",
]
