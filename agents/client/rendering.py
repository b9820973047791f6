"""The API's replies as lines for people."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from agents.client.api import Data
from agents.client.console import Line, Style
from agents.client.diffs import has_pending_marks, marks_summary
from agents.text.cleaning import headline, listing

_LEVELS = {"warning": Style.YELLOW, "error": Style.RED}
_OUTCOMES = {"passed": Style.GREEN, "failed": Style.RED}
_ITEM_MARKS = {"done": "x", "in_progress": ">"}
_CHECK_NAMES = {"test": "Tests", "proof": "New tests on the old code"}
_OUTPUT_LINES = 20


def event_line(event: Data) -> Line:
    is_brief = event["kind"] in ("tool", "command") and event["level"] == "info"
    message = event["message"].partition("\n")[0] if is_brief else event["message"]
    speaker = f"{event['actor']}: " if event["actor"] else ""
    time = datetime.fromisoformat(event["time"]).astimezone()
    style = _LEVELS.get(event["level"], Style.DIM if is_brief else Style.PLAIN)
    return Line(f"{time:%H:%M:%S} {speaker}{message}", style, hanging=9)


def status_lines(status: Data) -> Iterator[Line]:
    yield Line(f"Task #{status['task_id']} {headline(status['task'])}", Style.BOLD)
    branch = f", on {status['branch']}" if status["branch"] else ""
    route = ", by the quick route" if status.get("route") == "quick" else ""
    yield Line(f"{status['phase_label']}. In {status['repo']}{branch}{route}.")
    for item in status["todo_items"]:
        commit = f" ({item['commit'][:12]})" if item["commit"] else ""
        mark = _ITEM_MARKS.get(item["status"], " ")
        yield Line(f"[{mark}] {headline(item['description'])}{commit}", indent=2)
    if (usage := status["usage"])["calls"]:
        cost = "" if usage["cost_usd"] is None else f", ${usage['cost_usd']:.2f}"
        yield Line(f"Used {usage['total_tokens']:,} tokens{cost}.", Style.DIM)
    if (base := status["base"]) and base["behind"]:
        conflicts = ", and conflicts" if base["conflicts"] else ""
        yield Line(f"{base['name']} has moved{conflicts}.", Style.YELLOW)
    if (pull := status.get("pull_request")) and (told := pull["url"] or pull["problem"]):
        yield Line(f"Pull request ({pull['state']}): {told}")
    if status["error"]:
        yield Line(status["error"], Style.RED)


def waiting_lines(status: Data) -> Iterator[Line]:
    """What waits for a person, and the commands that settle it."""
    if approval := status["pending_approval"]:
        number = approval["id"]
        yield Line(f"Approval {number} waits: {approval['title']}", Style.BOLD)
        yield Line(f"daedalus diff {number}, then approve {number} or reject {number}", indent=2)
        yield from stack_lines(status)
    if status["question"]:
        yield from question_lines(status)
        how = "--choice ID" if status["choices"] else "TEXT"
        yield Line(f"daedalus answer {status['task_id']} {how}", indent=2)


def stack_lines(status: Data) -> Iterator[Line]:
    for change in status["stack"]:
        if change["approval_id"] != status["pending_approval"]["id"]:
            yield Line(f"After it, approval {change['approval_id']} waits: {change['title']}")


def question_lines(status: Data) -> Iterator[Line]:
    yield Line(f"Task #{status['task_id']} asks:", Style.BOLD)
    yield _quoted(status["question"])
    for number, choice in enumerate(status["choices"] or (), 1):
        yield Line(f"{number}. {choice['label']} ({choice['id']})", Style.CYAN, 2)


def approval_lines(approval: Data) -> Iterator[Line]:
    """All that a decision rests on, except the diff."""
    state = "" if approval["state"] == "pending" else f" ({_spaced(approval['state'])})"
    yield Line(f"Approval {approval['id']}{state}: {approval['title']}", Style.BOLD)
    yield _quoted(approval["summary"], is_code=approval["type"] != "commit")
    if approval["acceptance"]:
        yield Line("Done when", Style.BOLD)
        yield _quoted(approval["acceptance"])
    if approval["changes"]:
        yield Line("Files", Style.BOLD)
        yield from map(_change_line, approval["changes"])
    if approval["type"] == "commit":
        yield Line(f"Commit message, for tree {approval['tree'][:12]}", Style.BOLD)
        yield _quoted(approval["message"], is_code=True)
    if approval["checks"] or approval["type"] == "commit":
        yield from _evidence_lines(approval)
    if images := [image["name"] for image in approval.get("proof_images") or ()]:
        yield Line(f"Images on its page, which are the coder's own claim: {listing(images)}")
    yield from _trigger_lines(approval["triggers"])
    if approval["needs_second_person"]:
        yield Line("Only a second person may approve it.", Style.YELLOW)
    yield Line(approval["destination"])


def review_lines(status: Data, report: Data) -> Iterator[Line]:
    """`report` is the approval that holds a review's evidence."""
    review = status["review"]
    yield Line(f"Review of {review['of']} at {review['commit'][:12]}", Style.BOLD)
    yield from _evidence_lines(report)
    if has_pending_marks(report):
        yield Line(f"'daedalus status {status['task_id']}' shows the marks later.", Style.DIM, 4)
    yield from _trigger_lines(review["triggers"])
    yield Line("Findings" if review["findings"] else "No findings.", Style.BOLD)
    for finding in review["findings"]:
        place = f"{finding['path']}:{finding['line']}" + " (old)" * (finding["side"] == "old")
        style = Style.RED if finding["severity"] == "blocking" else Style.YELLOW
        yield Line(f"{place}: {finding['severity']}", style, 2, is_code=True)
        if finding["code"]:
            yield Line(f"> {finding['code']}", Style.DIM, 4, is_code=True)
        yield _quoted(finding["text"], indent=4)
    colour = {"passed": Style.GREEN, "untested": Style.YELLOW}.get(review["verdict"], Style.RED)
    yield Line(status["answer"], colour)


def _evidence_lines(approval: Data) -> Iterator[Line]:
    yield Line("Evidence", Style.BOLD)
    if not approval["checks"]:
        yield Line("No command or review vouches for this.", Style.YELLOW, 2)
    for check in approval["checks"]:
        yield from _check_lines(check)
    yield from marks_summary(approval)
    if note := approval.get("left_out_note"):
        yield Line(note, Style.YELLOW, 2)


def _check_lines(check: Data) -> Iterator[Line]:
    name = _CHECK_NAMES.get(check["kind"]) or _spaced(check["kind"]).capitalize()
    by = f" ({check['model']})" if check["model"] else ""
    style = _OUTCOMES.get(check["outcome"], Style.YELLOW)
    yield Line(f"{name}: {_spaced(check['outcome'])}{by}", style, 2)
    if check["command"]:
        code = "" if check["exit_code"] is None else f"  (exit {check['exit_code']})"
        yield Line(f"$ {check['command']}{code}", indent=4, is_code=True)
    if check["finding"]:
        yield _quoted(check["finding"], indent=4)
    for group, tests in check["comparison"].items():
        if tests:
            named = f"{_spaced(group).capitalize()}: {listing(tests)}"
            yield Line(named, indent=4, is_code=True)
    if check["model"] and check["output"]:
        yield _quoted(check["output"], indent=4)
    elif check["outcome"] == "failed":
        for text in check["output"].rstrip().split("\n")[-_OUTPUT_LINES:]:
            yield Line(f"| {text}", Style.DIM, 4)


def _trigger_lines(triggers: Sequence[Data]) -> Iterator[Line]:
    if risks := [each for each in triggers if each["type"] != "commit"]:
        yield Line("Look closely", Style.BOLD)
        for each in risks:
            yield Line(f"{_spaced(each['type'])}: {each['reason']}", Style.YELLOW, 2)


def _change_line(change: Data) -> Line:
    source = f"{change['old_path']} -> " if change.get("old_path") else ""
    counts = f"+{change.get('added') or 0} -{change.get('removed') or 0}"
    return Line(f"{source}{change['path']} ({change['status']}, {counts})", indent=2, is_code=True)


def _quoted(text: str, *, indent: int = 2, is_code: bool = False) -> Line:
    """A bar in the margin sets a model's words apart from the evidence, which they could mimic."""
    barred = "| " + text.strip().replace("\n", "\n| ")
    return Line(barred, indent=indent, is_code=is_code, hanging=0)


def _spaced(name: str) -> str:
    return name.replace("_", " ")
