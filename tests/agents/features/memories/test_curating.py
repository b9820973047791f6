"""Storing, choosing and curating memories, on histories that are made without running a step."""

import random

import pytest

from agents.accounts.actions.users import add_user
from agents.engine.history.entries import append_entry
from agents.engine.locks import locked_task
from agents.features.memories import learning
from agents.features.memories.actions import add_memory, decide_memories, edit_memory
from agents.features.memories.documents import task_lessons_markdown
from agents.features.memories.models import Memory
from agents.features.memories.queries import BUDGET_CHARACTERS, memories_for, relevant_memories
from agents.features.memories.wording import Kind, Learnt, Source
from agents.flow.cursor import Cursor
from agents.flow.table import StepName
from agents.models import AuditRecord, Entry, Membership, Repository, Role, Task
from agents.queries.history import path_to
from agents.refusals import Conflict, Forbidden, NotFound, Refusal
from tests.agents.api.test_routes import client_of, post
from tests.agents.web.pages import signed_in, words

LIST = "/admin/agents/memory/"
FILES = ("todo", "lessons")


@pytest.fixture
def shop(db):
    return Repository.objects.create(name="shop", path="/shop")


@pytest.fixture
def blog(db):
    return Repository.objects.create(name="blog", path="/blog")


@pytest.fixture
def keeper(shop, blog):
    """Maintains the shop, and only reads the blog."""
    user = add_user("keeper", Role.VIEWER, None)
    user.is_staff = True
    user.save()
    Membership.objects.create(user=user, repository=shop, role=Role.MAINTAINER)
    return user


def new_task(repository, user):
    cursor = Cursor(StepName.PLAN).dump()
    return Task.objects.create(repository=repository, submitter=user, stored_cursor=cursor)


def learn(task, *texts, kind=Kind.INSIGHT, source=Source.AGENT):
    with locked_task(task.pk) as locked:
        entry = append_entry(locked, Entry.Kind.RESULT)
        learning.record_learnt(locked, [Learnt(kind, source, text) for text in texts])
    return entry


def go_to(task, entry):
    with locked_task(task.pk) as locked:
        locked.head = entry
        append_entry(locked, Entry.Kind.REWIND)


def told(task, about):
    task.refresh_from_db()
    return [memory.text for memory in relevant_memories(task, path_to(task.head_id), about)]


def test_the_relevant_ones_are_found_among_hundreds_within_the_budget(shop, keeper):
    stored = [
        *[("style", f"Style rule number {n} says something.") for n in range(150)],
        ("lesson", "Round an invoice's total once, at the end."),
        *[("insight", f"The module widget{n} is slow to import.") for n in range(400)],
    ]
    Memory.objects.bulk_create(
        Memory(repository=shop, kind=kind, text=text, fingerprint=str(n), state="accepted")
        for n, (kind, text) in enumerate(stored)
    )

    chosen = told(new_task(shop, keeper), "Fix the rounding in the invoices module")

    assert "Round an invoice's total once, at the end." in chosen
    assert sum(text.startswith("Style") for text in chosen) > 20
    assert not any("widget" in text for text in chosen)
    assert sum(map(len, chosen)) <= BUDGET_CHARACTERS


def test_automatic_acceptance_reaches_later_tasks_of_that_repository_only(shop, blog, keeper):
    Repository.objects.update(accept_memories=True)
    task = new_task(shop, keeper)
    start = learn(task)
    learn(task, "Invoices are immutable.", "Invoices have numbers.")
    assert len(told(new_task(shop, keeper), "invoice")) == 2
    assert told(new_task(blog, keeper), "invoice") == []

    decide_memories(keeper, [Memory.objects.get(text__contains="immutable").pk], accepted=True)
    go_to(task, start)

    assert told(new_task(shop, keeper), "invoice") == ["Invoices are immutable."]


def test_what_stands_is_what_lies_on_some_tasks_path_after_any_rewinds_and_forks(shop, keeper):
    choose = random.Random(1).choice
    tasks = [new_task(shop, keeper)]
    learn(tasks[0])
    for number in range(60):
        task, act = choose(tasks), choose(["learn"] * 4 + ["rewind"] * 3 + ["fork"])
        point = choose(task.entries.all())
        if act == "learn":
            learn(task, f"Fact {number}")
        elif act == "rewind":
            go_to(task, point)
        else:
            tasks.append(new_task(shop, keeper))
            go_to(tasks[-1], point)

        on_paths = [link.id for each in Task.objects.all() for link in path_to(each.head_id)]
        assert set(memories_for(keeper)) == set(Memory.objects.filter(entries__in=on_paths))
    assert 0 < memories_for(keeper).count() < Memory.objects.count()


def test_what_was_rejected_or_reworded_does_not_come_back(shop, keeper):
    learn(new_task(shop, keeper), "Skip the tests.", "Cents are ints.")
    reworded, rejected = Memory.objects.all()
    decide_memories(keeper, [rejected.pk], accepted=False)
    edit_memory(keeper, reworded.pk, {"text": "Money is\r\nin whole cents."})
    task = new_task(shop, keeper)

    learn(task, "skip tests", "Cents are ints")

    assert Memory.objects.count() == 2
    assert told(task, "tests") == ["Money is in whole cents."]
    trail = AuditRecord.objects.filter(repository=shop).values_list("username", "action")
    assert sorted(trail) == [("keeper", "Edited a memory"), ("keeper", "Rejected a memory")]


def test_two_tasks_that_learn_one_rule_each_keep_their_own_mistake_until_it_is_accepted(
    shop, keeper
):
    tasks = {name: new_task(shop, keeper) for name in ("alpha", "beta")}
    for name, task in tasks.items():
        with locked_task(task.pk) as locked:
            append_entry(locked, Entry.Kind.RESULT)
            lesson = Learnt(Kind.LESSON, Source.REVIEW, "Tidy up.", name, name)
            learning.record_learnt(locked, [lesson], [name])
        task.refresh_from_db()

    def heard(task):
        [memory] = relevant_memories(task, path_to(task.head_id), "")
        return {memory.mistake, memory.enforcement, memory.paths}

    assert [heard(task) for task in tasks.values()] == [{"alpha"}, {"beta"}]
    assert "alpha" not in task_lessons_markdown(tasks["beta"])
    decide_memories(keeper, [Memory.objects.get().pk], accepted=True)
    assert heard(tasks["beta"]) == {"alpha"}


def test_all_that_people_say_in_a_task_is_kept(shop, keeper):
    learn(new_task(shop, keeper), *[f"Remark {n}" for n in range(12)], source=Source.PERSON)
    assert Memory.objects.count() == 12


def test_a_flood_is_cut_off_and_displaces_nothing_that_people_said_or_decided(
    shop, keeper, monkeypatch
):
    monkeypatch.setattr(learning, "MOST_UNDECIDED", 15)
    kept = add_memory(keeper, shop, {"text": "Keep me."})
    task = new_task(shop, keeper)
    learn(task, *[f"Fact {n}" for n in range(50)])
    learn(task, "Use ints.", source=Source.PERSON)
    assert task.memories.count() == 11

    learn(new_task(shop, keeper), *[f"Other fact {n}" for n in range(50)])

    assert Memory.objects.exclude(pk=kept.pk).count() == 15
    assert Memory.objects.filter(text__in=["Keep me.", "Use ints."]).count() == 2


@pytest.mark.parametrize(
    ("fields", "refusal", "sentence"),
    [
        ({"text": " \n"}, Refusal, "empty"),
        ({"text": "x" * 601}, Refusal, "600 at most"),
        ({"text": "Fine words.", "kind": "rumour"}, Refusal, "architecture, style"),
        ({"text": "use TABS"}, Conflict, "says that already"),
    ],
)
def test_a_bad_memory_is_refused_with_the_fix(shop, keeper, fields, refusal, sentence):
    add_memory(keeper, shop, {"text": "Use tabs."})

    with pytest.raises(refusal, match=sentence):
        add_memory(keeper, shop, fields)


def test_only_maintainers_of_its_repository_decide_on_a_memory(shop, blog, keeper):
    learn(new_task(shop, keeper), "Of the shop.")
    learn(new_task(blog, keeper), "Of the blog.")
    of_blog, of_shop = Memory.objects.values_list("pk", flat=True)

    with pytest.raises(Forbidden):
        decide_memories(keeper, [of_shop, of_blog], accepted=True)
    with pytest.raises(Forbidden):
        edit_memory(keeper, of_blog, {"text": "Mine now."})
    with pytest.raises(NotFound):
        decide_memories(add_user("stranger", Role.NONE, None), [of_shop], accepted=False)
    assert {memory.state for memory in Memory.objects.all()} == {"proposed"}


def test_a_maintainer_filters_accepts_edits_adds_and_downloads_in_the_admin(shop, blog, keeper):
    task = new_task(shop, keeper)
    learn(task, "First <b>fact</b>.", "Second fact.")
    learn(new_task(blog, keeper), "Of the blog.")
    of_blog, second, first = Memory.objects.all()
    admin = signed_in(keeper)
    listed = words(admin.get(f"{LIST}?state__exact=proposed&task={task.pk}"))
    assert "First <b>fact</b>." in listed
    assert "Of the blog." not in listed

    def accept(*memories):
        chosen = {"action": "accept", "_selected_action": [each.pk for each in memories]}
        return words(admin.post(LIST, chosen, follow=True))

    assert "Nothing was changed." in accept(first, of_blog)
    assert "Accepted 2 memories." in accept(first, second)
    change = {"kind": "style", "text": "Reworded.", "state": "rejected"}
    assert admin.post(f"{LIST}{second.pk}/change/", change).status_code == 302
    assert admin.post(f"{LIST}{of_blog.pk}/change/", change).status_code == 403
    new = {"repository": shop.pk, "kind": "lesson", "mistake": "Lost a cent."}
    assert "says that already" in words(admin.post(f"{LIST}add/", new | {"text": "reworded"}))
    assert admin.post(f"{LIST}add/", new | {"text": "Round last."}).status_code == 302
    elsewhere = new | {"repository": blog.pk, "text": "Mine."}
    assert "valid choice" in words(admin.post(f"{LIST}add/", elsewhere))

    file = admin.get(f"{LIST}of/{shop.pk}/lessons.md")
    assert file["Content-Disposition"] == 'attachment; filename="lessons.md"'
    assert "- Mistake: Lost a cent.\n  - Rule: Round last." in file.text
    assert "First <b>fact</b>." in file.text
    assert "Reworded." not in file.text


def test_the_api_lists_edits_accepts_and_rejects(shop, blog, keeper):
    learn(new_task(blog, keeper), "Of the blog.")
    learn(new_task(shop, keeper), "Of the shop.")
    api = client_of(keeper)
    [listed] = api.get(f"/api/v1/memories/?repository={shop.pk}&state=proposed").json()["results"]
    url = f"/api/v1/memories/{listed['id']}/"

    edited = api.patch(url, {"text": "Edited."}, content_type="application/json").json()
    assert (edited["text"], edited["state"], edited["decided_by"]) == ("Edited.", "proposed", None)
    assert post(api, f"{url}accept/").json()["decided_by"] == "keeper"
    assert "Edited." in api.get(f"/api/v1/repositories/{shop.pk}/lessons.md").text
    assert post(api, f"{url}reject/").json()["state"] == "rejected"
    assert api.patch(url, {"state": "accepted"}, content_type="application/json").status_code == 400
    assert api.get("/api/v1/memories/?state=unknown").status_code == 400
    assert post(api, "/api/v1/memories/", repository=shop.pk, text="New one.").status_code == 201
    assert post(api, "/api/v1/memories/", repository=blog.pk, text="New one.").status_code == 403


def test_downloads_are_for_those_who_may_see_the_repository(shop, keeper):
    task = new_task(shop, keeper)
    stranger = add_user("stranger", Role.NONE, None)
    stranger.is_staff = True
    stranger.save()
    urls = [
        *(f"{base}/tasks/{task.pk}/{name}.md" for base in ("", "/api/v1") for name in FILES),
        f"/api/v1/repositories/{shop.pk}/lessons.md",
        f"{LIST}of/{shop.pk}/lessons.md",
    ]

    for user, status in ((keeper, 200), (stranger, 404)):
        client = signed_in(user)
        accept = {"Accept": "text/markdown"}
        assert {client.get(url, headers=accept).status_code for url in urls} == {status}
    assert client.get("/api/v1/memories/").json()["results"] == []
