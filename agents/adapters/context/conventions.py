"""What the repository asks of those who change it."""

from agents.adapters.context.files import RepositoryFiles

MOST_CHARACTERS = 12_000
_LEAST_PER_GUIDE = 1_500
_GUIDES = (
    *("agents.md", "agent.md", "claude.md", "contributing.md", "contributing.rst"),
    *(".github/contributing.md", "docs/contributing.md"),
)


def is_guide(path: str) -> bool:
    """Whether agents are given this file as the repository's instructions."""
    return path.lower() in _GUIDES


def describe_conventions(
    files: RepositoryFiles, formatters: list[str], line_length: int | None
) -> str:
    facts = []
    if formatters:
        facts.append(f"Code is formatted with {', '.join(formatters)}.")
    if line_length:
        facts.append(f"Lines are at most {line_length} characters long.")
    sections = [" ".join(facts)] if facts else []

    present = {path.lower(): path for path in files.paths if is_guide(path)}
    guides: dict[str, str] = {}  # By text, since CLAUDE.md is often a link to AGENTS.md.
    for name in (present[guide] for guide in _GUIDES if guide in present):
        if text := files.text(name, 4 * MOST_CHARACTERS).strip():
            guides.setdefault(text, name)

    room = MOST_CHARACTERS
    for position, (text, name) in enumerate(guides.items(), start=1):
        share = room - sum(min(len(t), _LEAST_PER_GUIDE) for t in list(guides)[position:])
        rest = f"\n[Cut short: read {name} for the rest.]" if len(text) > share else ""
        sections.append(f"From {name}:\n{text[:share]}{rest}")
        room -= min(len(text), share)
    return "\n\n".join(sections)
