from agents.features.fabrications.tool_files import dump_tools
from agents.models import Repository
from tests.access.routes import (
    ADMIN,
    APPROVE,
    DEVELOPER,
    MAINTAINER,
    SIGNED_IN,
    VIEWER,
    Row,
    model_pages,
)
from tests.support.fabrications import COUNT_LINES, approved, definition, proposed
from tests.support.world import MARK

_ASKED = {"repo": MARK, "text": "Count lines"}
_EXPORT = dump_tools(
    [definition(parameters={"properties": {"x": {"type": "string"}}}, source="def run(x=0): 0")]
)

API = [
    Row("api:fabrication-list", "GET", "", SIGNED_IN),
    Row("api:fabrication-export-all", "GET", "", VIEWER),
    Row(
        "api:fabrication-list",
        "POST",
        "",
        DEVELOPER,
        {**COUNT_LINES, "repo": MARK, "source": "def run(path): 0"},
    ),
    Row("api:fabrication-ask", "POST", "", DEVELOPER, _ASKED),
    Row("api:fabrication-import", "POST", "", DEVELOPER, {"repo": MARK, "yaml": _EXPORT}),
    Row("api:fabrication-detail", "GET", "tool", VIEWER),
    Row("api:fabrication-export", "GET", "tool", VIEWER),
    Row("api:fabrication-try", "POST", "tool", MAINTAINER, {"arguments": {"path": "a"}}),
    Row("api:fabrication-share", "POST", "tool", ADMIN),
    Row("api:fabrication-retire", "POST", "tool", MAINTAINER),
    Row("api:fabrication-reinstate", "POST", "tool", MAINTAINER),
    Row("api:approval-diff", "GET", "tool_approval", VIEWER),
    Row("api:approval-decide", "POST", "tool_approval", MAINTAINER, {"approved": True}),
]
PAGES = [
    Row("fabrications", "GET", "", SIGNED_IN),
    Row("export_fabrications", "GET", "", VIEWER),
    *(
        Row(name, "GET", "", DEVELOPER | {"neighbour"})
        for name in ("ask_for_tool", "write_tool", "import_tools")
    ),
    Row("dismiss_job", "POST", "task", SIGNED_IN),
    Row("dismiss_rejection", "POST", "tool_version", SIGNED_IN),
    Row("fabrication", "GET", "tool", VIEWER),
    Row("fabrication_version", "GET", "tool 2", VIEWER),
    Row("export_fabrication", "GET", "tool 1", VIEWER),
    Row("try_fabrication", "POST", "tool 2", MAINTAINER, {"text": '{{"path": "a"}}'}),
    Row("share_fabrication", "POST", "tool 1", ADMIN),
    Row("retire_fabrication", "POST", "tool", MAINTAINER),
    Row("retire_version", "POST", "tool 1", MAINTAINER),
    Row("end_suspension", "POST", "tool suspension", MAINTAINER),
    Row("reinstate_fabrication", "POST", "tool", MAINTAINER),
    Row("decide", "POST", "tool_approval", MAINTAINER, APPROVE),
]
ADMIN_PAGES = [
    *model_pages("agents_fabricationversion", "tool_version"),
    Row("admin:agents_fabricationversion_decide", "POST", "tool_version", MAINTAINER, APPROVE),
]
ADMIN_MODELS = {"FabricationVersion"}


def populate(people, ids):
    repository = Repository.objects.get(pk=ids["repository"])
    serving = approved(people["admin"], repository, description=MARK)
    suspension = serving.suspensions.create(repository=repository, last_failure=MARK)
    waiting = proposed(people["submitter"], repository, description=f"{MARK}, again")
    return {
        "suspension": suspension.pk,
        "tool": serving.fabrication_id,
        "tool_version": waiting.pk,
        "tool_approval": waiting.approval_id,
    }
