"""Which forge a repository is on, and which user a forge account belongs to."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import QuerySet

from agents.adapters.workspace.forge_hosts import ForgeHost, forge_hosts, host_of
from agents.adapters.workspace.remotes import Remote, parse_remote
from agents.features.forges.clients.registry import plugin_for
from agents.features.forges.models import ForgeAccount, ForgeDelivery
from agents.models import Repository
from agents.queries.access import require_admin
from agents.queries.configuration import current_environment
from agents.queries.remotes import remote_of, repository_at

DEFAULT_LABEL = "daedalus"


@dataclass(frozen=True)
class Project:
    host: ForgeHost
    path: str

    @property
    def noun(self) -> str:
        return plugin_for(self.host.kind).noun


def project_at(remote: Remote | None) -> Project | None:
    if remote is None:
        return None
    if host := host_of(remote, current_environment()):
        return Project(host, host.project_path(remote))
    gateways = (h for h in configured_hosts().values() if _public_host_behind(h) == remote.host)
    return next((Project(host, remote.path) for host in gateways), None)


def repository_of(project: Project) -> Repository | None:
    """The project's repository, if the allow-list admits it now."""
    remotes = [project.host.remote(project.path)]
    if public := _public_host_behind(project.host):
        remotes.append(parse_remote(f"https://{public}/{project.path}"))
    return next(filter(None, map(repository_at, filter(None, remotes))), None)


def _public_host_behind(host: ForgeHost) -> str:
    """A bare address on this machine may be a proxy or a tunnel to the public service's API."""
    address = urlsplit(host.api_url.removesuffix("/api/v4"))
    is_here = address.hostname in ("localhost", "127.0.0.1", "::1")
    return plugin_for(host.kind).public_host if is_here and not address.path else ""


def project_of(repository: Repository) -> Project | None:
    return project_at(remote_of(repository)) if repository.policy.uses_forges else None


def configured_hosts() -> dict[str, ForgeHost]:
    return {host.kind: host for host in forge_hosts(current_environment())}


def starting_label() -> str:
    return settings.READ_ENVIRONMENT().get("FORGE_LABEL", "").strip() or DEFAULT_LABEL


def linked_user(forge: str, account_id: int) -> User | None:
    account = ForgeAccount.objects.filter(forge=forge, account_id=account_id).first()
    return account.user if account else None


def forge_accounts_for(user: User) -> QuerySet[ForgeAccount]:
    require_admin(user)
    return ForgeAccount.objects.select_related("user")


def deliveries_for(user: User) -> QuerySet[ForgeDelivery]:
    require_admin(user)
    return ForgeDelivery.objects.defer("quotations")
