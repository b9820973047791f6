"""Importing a module here registers its pages. Django finds those of features by itself."""

from agents.accounts.admin import credentials, users  # noqa: F401
from agents.admin import (  # noqa: F401
    approvals,
    audit,
    checkpoints,
    plans,
    questions,
    repositories,
    site,
    tasks,
    usage,
)
