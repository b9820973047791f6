"""Importing a module here registers its pages."""

from agents.admin import (
    accounts,
    approvals,
    audit,
    checkpoints,
    memories,
    notifications,
    plans,
    questions,
    repositories,
    site,
    tasks,
    usage,
    users,
)

__all__ = [
    "accounts",
    "approvals",
    "audit",
    "checkpoints",
    "memories",
    "notifications",
    "plans",
    "questions",
    "repositories",
    "site",
    "tasks",
    "usage",
    "users",
]
