"""The tools that read and write files."""

from agents.adapters.attachments.images import SUFFIXES
from agents.adapters.files.paths import is_output
from agents.harness.tools.tool import Tool, ToolContext, text, whole_number
from agents.text.attachment_references import is_attachment

_PATH = text("Relative to the repository's root.")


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
        "Read a file, or see an image. Lines come numbered; the numbers are not part of the file.",
        {"path": _PATH},
        {
            "offset": whole_number("The first line to read, from 1.", minimum=0),
            "limit": whole_number("How many lines."),
        },
        use=_read,
    ),
    Tool(
        "list_files",
        "List the files under a folder, without ignored ones.",
        {},
        {"path": _PATH},
        use=lambda context, **arguments: context.files.list(**arguments),
    ),
    Tool(
        "search_in_repo",
        "Search the files' contents. Each hit is `path:line: text`.",
        {"pattern": text("A regular expression.")},
        {
            "file_glob": text("Only files that match, such as *.py or src/**."),
            "max_hits": whole_number("The most hits to return."),
        },
        use=_search,
    ),
)

WRITE = (
    Tool(
        "edit_file",
        "Replace text in a file. The result shows the changed lines, so you need not read again.",
        {
            "path": _PATH,
            "old": text("The text as it is now, with enough around it to occur only once."),
            "new": text("What takes its place."),
        },
        {"replace_all": {"type": "boolean", "description": "Replace every occurrence."}},
        use=lambda context, **arguments: context.files.edit(**arguments),
        changes_files=True,
    ),
    Tool(
        "write_file",
        "Create a file, and its folders, or replace all of one.",
        {"path": _PATH, "content": text("The whole content.")},
        use=lambda context, **arguments: context.files.write(**arguments),
        changes_files=True,
    ),
    Tool(
        "delete_file",
        "Delete one file.",
        {"path": _PATH},
        use=lambda context, **arguments: context.files.delete(**arguments),
        changes_files=True,
    ),
)
