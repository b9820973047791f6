"""A commit message that a person wrote. Unlike a model's, it is never reworded."""

from agents.flow.commits.identity import kept_lines
from agents.refusals import Refusal
from agents.text.cleaning import UNSEEN, headline


def edited_message(written: str) -> str:
    for line in written.splitlines():
        seen = UNSEEN.sub("", line)
        if seen.strip() and not kept_lines(seen):
            raise Refusal(
                f'Only Daedalus writes the trailer "{headline(seen, 60)}": '
                "remove that line from the commit message."
            )
    if not (lines := kept_lines(written)):
        raise Refusal("The commit message is empty: write at least a subject line.")
    return "\n".join(lines)
