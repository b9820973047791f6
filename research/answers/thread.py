"""A research task's questions and answers.

Each answer is kept in the entry of the checkpoint that follows it. So rewinds and forks carry it,
and it outlives the checkpoint itself.
"""

from dataclasses import asdict, dataclass

from django.contrib.auth.models import User

from agents.engine.history.entries import append_checkpoint
from agents.flow.questions import GO_ON
from agents.flow.table import Intent
from agents.models import Entry, Task
from agents.queries.access import get_task
from agents.queries.history import Link, load_entries, path_to, words_of_people
from agents.refusals import NotFound
from research.answers.citations import Citation


@dataclass(frozen=True)
class Answer:
    id: int
    question: str
    text: str
    citations: list[Citation]
    model: str

    @property
    def sources(self) -> list[Citation]:
        """The citations, each once."""
        return list({str(each): each for each in self.citations}.values())

    @property
    def unread(self) -> list[Citation]:
        return [each for each in self.sources if not (each.problem or each.was_read)]


@dataclass(frozen=True)
class Thread:
    answers: list[Answer]
    open_question: str  # Asked, and not answered yet.

    @property
    def last_id(self) -> int:
        return self.answers[-1].id if self.answers else 0


def get_research_task(user: User, task_id: int) -> Task:
    task = get_task(user, task_id)
    if task.intent != Intent.RESEARCH:
        raise NotFound(f"Task #{task.pk} is no question about the code, so it has no answers.")
    return task


def thread_of(task: Task) -> Thread:
    path = path_to(task.head_id)
    answers: list[Answer] = []
    asked, since = [task.text], 0
    for entry in load_entries(link for link in path if link.kind == Entry.Kind.CHECKPOINT):
        if stored := entry.details.get("answer"):
            question = _joined(asked + _words(path, since, entry.pk))
            citations = [Citation(**each) for each in stored["citations"]]
            answers.append(Answer(entry.pk, question, stored["text"], citations, stored["model"]))
            asked, since = [], entry.pk
    asked += _words(path, since, (task.head_id or 0) + 1)
    asked += task.notes.filter(waiting=True).values_list("text", flat=True)
    return Thread(answers, _joined(asked))


def record_answer(
    task: Task, number: int, text: str, citations: list[Citation], model: str
) -> None:
    """Store an answer with its citations. `task` must be locked."""
    answer = {"text": text, "citations": [asdict(each) for each in citations], "model": model}
    append_checkpoint(task, f"After answer {number}", answer=answer)


def _words(path: list[Link], after: int, before: int) -> list[str]:
    return words_of_people([link for link in path if after < link.id < before])


def _joined(words: list[str]) -> str:
    return "\n\n".join(each for each in words if each != GO_ON)
