"""A row for each change that was sent back, beside the one that was approved in its place.

Each side is a whole diff from the same commit. The messages of the second attempt would not do:
they answer the feedback, and build on the first.
"""

import logging
from collections.abc import Iterator

from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.diffs import diff_between
from agents.adapters.workspace.git import GitFailed
from agents.flow.questions import GO_ON
from agents.models import Approval, Entry
from agents.text.masking import Secrets
from research.export import rows
from research.export.conversations import Conversation
from research.export.decisions import Decision
from research.export.rows import Column, Row, masked

logger = logging.getLogger(__name__)

COLUMNS = {
    "id": Column.TEXT,
    **rows.ORIGIN,
    "chosen_by": Column.TEXT,
    "rejected_by": Column.TEXT,
    "prompt": Column.MESSAGES,
    "chosen": Column.MESSAGES,
    "rejected": Column.MESSAGES,
    "decisions": Column.TEXT,
}


def pairs(conversation: Conversation, secrets: Secrets) -> Iterator[Row]:
    decided = sorted(conversation.decisions, key=lambda each: each.time)
    gates = [each for each in decided if each.kind == Approval.Type.COMMIT]
    if not gates or (chosen := gates[-1]).verdict != Approval.State.APPROVED:
        return
    refusals = {each.tree: each for each in decided if each.sends_back and each.tree != chosen.tree}
    if not refusals:
        return
    entries, reached = conversation.entries(), conversation.decisions
    approval = Approval.objects.filter(task=chosen.task_id, tree=chosen.tree, type=chosen.kind)[0]
    feedback = {GO_ON, *(each.comment for each in decided)}
    for refusal in refusals.values():
        since = _words(entries, after=reached[refusal], up_to=reached[chosen])
        # Any other word of a person may have changed what was asked for.
        if set(since) - feedback or not (diff := _diff(conversation, approval.parent, refusal)):
            continue
        files = (e for e in entries if "shows" in e.details and e.pk <= reached[refusal])
        assignment = [entries[1].message["content"], *_words(entries, 0, reached[refusal])]
        assignment += [entry.message["content"] for entry in files]
        prompt = [entries[0].message, {"role": "user", "content": "\n\n".join(assignment)}]
        ends = rows.hand_ins(entries)
        yield {
            "id": f"entries-{reached[refusal]}-{reached[chosen]}",
            **rows.origin(conversation, entries, secrets),
            "chosen_by": chosen.by.value,
            "rejected_by": refusal.by.value,
            "prompt": masked(prompt, secrets),
            "chosen": [{"role": "assistant", "content": masked(approval.diff, secrets)}],
            "rejected": [{"role": "assistant", "content": masked(diff, secrets)}],
            "decisions": rows.decisions_text(conversation, [refusal, chosen], ends, secrets),
        }


def _words(entries: list[Entry], after: int, up_to: int) -> list[str]:
    between = (entry for entry in entries if after < entry.pk <= up_to)
    return [entry.details["words"] for entry in between if entry.details.get("words")]


def _diff(conversation: Conversation, parent: str, refusal: Decision) -> str:
    clone = PrivateClone(conversation.task.repository.store_directory)
    try:
        return diff_between(clone, parent, refusal.tree).text
    except GitFailed as failure:
        logger.warning("A pair of task %s is left out: %s", conversation.task.pk, failure.detail)
        return ""
