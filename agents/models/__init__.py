from agents.accounts import models as accounts  # noqa: F401
from agents.models import comments, counters, queues  # noqa: F401
from agents.models.approvals import Approval, Check, CommandRun
from agents.models.attachments import Attachment
from agents.models.audit import AuditRecord
from agents.models.findings import Finding
from agents.models.history import Entry, Event, Note
from agents.models.installation import Installation
from agents.models.markings import Marking
from agents.models.model_profiles import ModelProfile
from agents.models.plans import Plan, TodoItem
from agents.models.receipts import Receipt
from agents.models.repositories import Membership, Repository, Role
from agents.models.steps import Step
from agents.models.tasks import Task
from agents.models.usage import DailyBudget, ModelCall, OpenCall
from agents.models.verdicts import Verdict
from agents.models.workers import Worker

__all__ = [
    "Approval",
    "Attachment",
    "AuditRecord",
    "Check",
    "CommandRun",
    "DailyBudget",
    "Entry",
    "Event",
    "Finding",
    "Installation",
    "Marking",
    "Membership",
    "ModelCall",
    "ModelProfile",
    "Note",
    "OpenCall",
    "Plan",
    "Receipt",
    "Repository",
    "Role",
    "Step",
    "Task",
    "TodoItem",
    "Verdict",
    "Worker",
]
