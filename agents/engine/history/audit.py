from django.contrib.auth.models import User

from agents.known_secrets import known_secrets
from agents.models import AuditRecord, Repository, Task
from agents.text.cleaning import headline, storable


def record_audit(
    user: User | None,
    action: str,
    subject: str,
    *,
    repository: Repository | None = None,
    task: Task | None = None,
    detail: str = "",
) -> None:
    """Add to the audit trail, in the decision's own transaction. No user means the operator."""
    repository = repository or (task.repository if task else None)
    secrets = known_secrets()
    AuditRecord.objects.create(
        user=user,
        username=user.username if user else "(operator)",
        action=action,
        subject=headline(secrets.masked(storable(subject)), 300),
        detail=secrets.masked(storable(detail)).strip(),
        repository=repository,
        repository_name=repository.name if repository else "",
        task=task,
    )
