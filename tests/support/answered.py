"""Research tasks that have their answers, over a real commit, with no agent."""

from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.target import Target
from agents.engine.locks import locked_task
from agents.flow.cursor import Cursor
from agents.flow.table import Intent, Phase, StepName
from agents.models import Task
from research.answers.checking import checked_citations, marked
from research.answers.source import Source, source_of
from research.answers.thread import record_answer


def source_at_head(folder, store):
    clone = PrivateClone(store)
    return Source(clone, clone.take_head(Target(folder)))


def answered_task(repository, submitter, folder, *answers, question="Where are numbers added?"):
    commit = source_at_head(folder, repository.store_directory).commit
    created = Task.objects.create(
        repository=repository,
        submitter=submitter,
        text=question,
        intent=Intent.RESEARCH,
        phase=Phase.COMPLETE,
        base_commit=commit,
        stored_cursor=Cursor(StepName.RESEARCH, parent=commit).dump(),
    )
    with locked_task(created.pk) as task:
        for number, text in enumerate(answers, 1):
            found = checked_citations(text, source_of(task), {})
            task.answer, citations = marked(text, found, commit)
            record_answer(task, number, task.answer, citations, "a-model")
    return task
