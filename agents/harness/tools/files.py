"""The tools that read and write files."""

from agents.adapters.attachments.images import SUFFIXES
from agents.adapters.files.paths import is_output
from agents.harness.tools.tool import Tool, ToolContext, text, whole_number
from agents.text.attachment_references import is_attachment


def _read(
    context: ToolContext, path: str, offset: int | None = None, limit: int | None = None
) -> str:
    if is_attachment(path):
        return context.attached.read(path, offset, limit)
    if is_output(path):
        return context.outputs.read(path, offset, limit)
    data = context.files.read_bytes(path) if path.lower().endswith(SUFFIXES) else None
    shown = context.attached.look_at(path, data) if data else ""
    return shown or context.files.read(path, offset, limit)


def _search(
    context: ToolContext, pattern: str, file_glob: str = "", max_hits: int | None = None
) -> str:
    if is_attachment(file_glob):
        return context.attached.search(pattern, file_glob, max_hits)
    place = context.outputs if is_output(file_glob) else context.files
    return place.search(pattern, file_glob, max_hits)


READ = (
    Tool(
        "read_file",
        "Read a file, with line numbers added, or an image.",
        {"path": text()},
        {
            "offset": whole_number("First line, from 1.", minimum=0),
            "limit": whole_number("Lines."),
        },
        use=_read,
    ),
    Tool(
        "list_files",
        "List the files under a folder.",
        {},
        {"path": text()},
        use=lambda context, **arguments: context.files.list(**arguments),
    ),
    Tool(
        "search_in_repo",
        "Search the files for a regular expression.",
        {"pattern": text()},
        {
            "file_glob": text("Such as *.py or src/**."),
            "max_hits": {"type": "integer", "minimum": 1},
        },
        use=_search,
    ),
)

WRITE = (
    Tool(
        "edit_file",
        "Replace text in a file, and see the changed lines.",
        {
            "path": text(),
            "old": text("Exact text that occurs once."),
            "new": text(),
        },
        {"replace_all": {"type": "boolean"}},
        use=lambda context, **arguments: context.files.edit(**arguments),
        changes_files=True,
    ),
    Tool(
        "write_file",
        "Create or replace a file.",
        {"path": text(), "content": text()},
        use=lambda context, **arguments: context.files.write(**arguments),
        changes_files=True,
    ),
    Tool(
        "delete_file",
        "Delete a file.",
        {"path": text()},
        use=lambda context, **arguments: context.files.delete(**arguments),
        changes_files=True,
    ),
)
