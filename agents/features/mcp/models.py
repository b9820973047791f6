from urllib.parse import quote, urlsplit

from django.conf import settings
from django.db import models

from agents.models import Installation
from agents.models.fields import JSONText

TOKEN_IN_URL = "{token}"


class McpServer(models.Model):
    """A remote server, which workers call for the tasks of its repositories."""

    name = models.CharField(
        max_length=30, unique=True, help_text="Agents see its tools as mcp__NAME__TOOL."
    )
    url = models.CharField(
        "URL", max_length=1000, help_text="Its streamable HTTP endpoint, which often ends in /mcp."
    )
    header = models.CharField(
        max_length=100,
        default="Authorization: Bearer",
        help_text=f"What the token follows, such as X-API-Key:. Or put {TOKEN_IN_URL} in the URL.",
    )
    repositories = models.ManyToManyField(
        "Repository", blank=True, related_name="+", limit_choices_to={"is_throwaway": False}
    )
    safe_tools = JSONText(default=list, blank=True, help_text="Called without asking a person.")

    # What the last try of the connection found. Tasks ask the server themselves.
    tools = JSONText(default=list, editable=False)
    problem = models.TextField(blank=True, editable=False)
    tried = models.DateTimeField(null=True, editable=False)

    class Meta:
        app_label = "agents"
        ordering = ["name"]
        verbose_name = "MCP server"

    def __str__(self) -> str:
        return self.name

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc

    @property
    def token_name(self) -> str:
        """The token is sealed beside the models' keys, so all that masks them masks it too."""
        return f"MCP_SERVER_{self.pk}_TOKEN"

    def token(self) -> str:
        return Installation.load().providers.get(self.token_name, "")

    def endpoint(self, token: str) -> tuple[str, dict[str, str]]:
        """The URL and the headers to send."""
        if TOKEN_IN_URL in self.url or not token:
            return self.url.replace(TOKEN_IN_URL, quote(token, safe="")), {}
        name, _, scheme = self.header.partition(":")
        return self.url, {name: f"{scheme} {token}".strip()}


class McpToolList(models.Model):
    """A server's tools as one task first saw them, so that its model's prompt stays the same."""

    task = models.ForeignKey("Task", models.CASCADE, related_name="+")
    server = models.CharField(max_length=64, help_text="A digest of its name and its address.")
    tools = JSONText(default=list)
    is_settled = models.BooleanField(default=False, help_text="It answered, or is done without.")

    class Meta:
        app_label = "agents"
        constraints = [
            models.UniqueConstraint(fields=["task", "server"], name="one_tool_list_per_server")
        ]

    def __str__(self) -> str:
        return f"Tools of a server in task #{self.task_id}"


class McpCall(models.Model):
    """One call of a remote tool. It lies outside the task's history, so no rewind forgets it."""

    class State(models.TextChoices):
        ASKED = "asked"
        ALLOWED = "allowed"
        DECLINED = "declined"
        SENT = "sent"  # Stored before it is sent. If it stays so, nobody knows what it did.
        ANSWERED = "answered"

    task = models.ForeignKey("Task", models.CASCADE, related_name="+")
    reply = models.ForeignKey("Entry", models.CASCADE, related_name="+")
    call_id = models.CharField(max_length=200)
    tool = models.CharField(max_length=64)
    digest = models.CharField(
        max_length=64, db_index=True, help_text="Of the server's URL, the tool and the arguments."
    )
    state = models.CharField(max_length=10, choices=State, default=State.ASKED)
    decided_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, blank=True, related_name="+"
    )
    sent = models.DateTimeField(null=True, blank=True)
    result = models.ForeignKey("Entry", models.SET_NULL, null=True, blank=True, related_name="+")

    class Meta:
        app_label = "agents"
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.tool} in task #{self.task_id}"
