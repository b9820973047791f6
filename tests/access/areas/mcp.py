from agents.features.mcp.models import McpServer
from tests.access.routes import ADMIN, Row, model_pages
from tests.support.waiting import free_port

API = [
    Row("api:mcp-server-list", "GET", "", ADMIN),
    Row("api:mcp-server-list", "POST", "", ADMIN, {"name": "wiki", "url": "https://wiki.invalid/"}),
    *(Row("api:mcp-server-detail", m, "mcp_server", ADMIN) for m in ("GET", "PATCH", "DELETE")),
    Row("api:mcp-server-test", "POST", "mcp_server", ADMIN),
]
PAGES = []
ADMIN_PAGES = model_pages(
    "agents_mcpserver", "mcp_server", ADMIN, adds=ADMIN, changes=ADMIN, deletes=ADMIN
)
ADMIN_MODELS = {"McpServer"}


def populate(people, ids):
    server = McpServer.objects.create(name="tracker", url=f"http://127.0.0.1:{free_port()}/mcp")
    server.repositories.add(ids["repository"])
    return {"mcp_server": server.pk}
