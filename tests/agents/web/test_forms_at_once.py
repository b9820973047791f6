"""No form overwrites what someone else changed while it was open."""

import pytest
from django.contrib import admin as django_admin
from django.contrib.auth.models import User
from django.urls import reverse

from agents.features.memories.actions import add_memory
from agents.features.memories.models import Memory
from agents.features.notifications.actions import add_webhook
from agents.features.notifications.models import Channel
from agents.features.telegram.models import TelegramLink
from agents.models import Membership, Repository, Role, TodoItem
from agents.models.model_profiles import ModelProfile
from agents.models.usage import DailyBudget
from agents.web.merging import MergingForm
from tests.agents.web.pages import OpenForm, client_of, words
from tests.support.planned_tasks import make_task
from tests.support.rows import a_repository, a_user

pytestmark = pytest.mark.django_db


@pytest.fixture
def root():
    return client_of(Role.ADMIN)


def opened(client, row, having):
    page = reverse(f"admin:{row._meta.app_label}_{row._meta.model_name}_change", args=[row.pk])
    return OpenForm(client.get(page), having)


def meanwhile(row, **fields):
    type(row).objects.filter(pk=row.pk).update(**fields)


def stored(row, *names):
    return type(row).objects.values_list(*names).get(pk=row.pk)


def test_every_form_of_the_admin_merges():
    django_admin.autodiscover()
    for page in django_admin.site._registry.values():
        assert all(issubclass(each.form, MergingForm) for each in (page, *page.inlines)), page


@pytest.mark.parametrize(
    ("before", "theirs"),
    [
        ({}, {"second_person_always": True}),
        ({"push": True}, {"push": False}),
        ({}, {"second_person_triggers": ["file_deletion", "large_diff"]}),
        ({"second_person_triggers": ["large_diff"]}, {"second_person_triggers": []}),
        ({"second_person_paths": "a/**\nb/**"}, {"second_person_paths": "c/**\nd/**"}),
    ],
)
def test_a_repository_keeps_a_colleagues_change_beside_ones_own(root, before, theirs):
    repository = a_repository(**before)
    form = opened(root, repository, "description")
    meanwhile(repository, **theirs)
    form.send(description="Mine")
    assert stored(repository, "description", *theirs) == ("Mine", *theirs.values())


def test_ones_own_changes_are_saved_though_they_empty_a_field(root):
    repository = a_repository(push=True, second_person_triggers=["large_diff"], description="Old")
    opened(root, repository, "push").send(push=False, second_person_triggers=[], description="")
    assert stored(repository, "push", "second_person_triggers", "description") == (False, [], "")


def test_a_field_that_both_changed_is_shown_and_sending_it_again_replaces_it(root):
    repository = a_repository()
    form = opened(root, repository, "description")
    meanwhile(repository, description="Theirs", approve_plans=True)
    page = form.send(description="Mine", second_person_triggers=["large_diff"])
    assert "Someone else changed this to “Theirs”" in words(page)
    assert stored(repository, "description", "second_person_triggers") == ("Theirs", [])

    OpenForm(page, "description").send()
    names = ("description", "second_person_triggers", "approve_plans")
    assert stored(repository, *names) == ("Mine", ["large_diff"], True)


def test_roles_that_were_lowered_removed_or_added_meanwhile_stay_so(root):
    repository, first, second = a_repository(), a_user("first"), a_user("second")
    member = Membership.objects.create(repository=repository, user=first, role=Role.MAINTAINER)
    form = opened(root, repository, "description")
    meanwhile(member, role=Role.VIEWER)
    Membership.objects.create(repository=repository, user=second, role=Role.NONE)
    form.send(description="Mine")
    row = {"TOTAL_FORMS": 2, "1-user": second.pk, "1-role": Role.MAINTAINER.value}
    form.send(**{f"memberships-{name}": value for name, value in row.items()})
    roles = repository.memberships.order_by("pk").values_list("role", flat=True)
    assert (Repository.objects.get().description, [*roles]) == ("Mine", [Role.VIEWER, Role.NONE])

    member.delete()
    assert "Someone else added or removed" in words(form.send())
    assert [*roles.all()] == [Role.NONE]


def test_a_user_who_was_deactivated_meanwhile_stays_so(root):
    user = a_user("leaver", Role.ADMIN)
    user.set_password("a long test password")
    user.save()
    form = opened(root, user, "email")
    assert user.password not in str(form.fields)
    meanwhile(user, is_active=False, is_superuser=False)
    user.memberships.update_or_create(repository=None, defaults={"role": Role.VIEWER})
    DailyBudget.objects.create(user=user, max_tokens=5, max_cost_usd=0.5)

    form.send(first_name="Lee")
    assert stored(user, "first_name", "is_active", "is_superuser") == ("Lee", False, False)
    assert user.memberships.get().role == Role.VIEWER
    assert DailyBudget.objects.values_list("max_tokens", "max_cost_usd").get() == (5, 0.5)


def test_a_memory_a_model_profile_and_a_verify_command_merge_too(root):
    memory = add_memory(root.user, a_repository(), {"text": "Old"})
    form = opened(root, memory, "text")
    meanwhile(memory, state=Memory.State.REJECTED)
    form.send(text="New")
    assert stored(memory, "text", "state") == ("New", "rejected")

    profile = ModelProfile.objects.create(name="ollama:small")
    form = opened(root, profile, "name")
    meanwhile(profile, prompt_price=1, completion_price=2)
    form.send(name="ollama:large")
    assert stored(profile, "name", "prompt_price") == ("ollama:large", 1)

    task = make_task(a_repository(), root.user, "Add subtract")
    form = opened(root, TodoItem.objects.get(), "verify")
    TodoItem.objects.update(verify="theirs")
    form.send()
    assert TodoItem.objects.get().verify == "theirs"
    assert not task.events.filter(message__contains="verify command").exists()


def test_the_account_page_keeps_what_an_admin_changed(root):
    form = OpenForm(root.get(reverse("account")), "first_name")
    meanwhile(root.user, last_name="Theirs")
    form.send(first_name="Mine")
    assert User.objects.get(pk=root.user.pk).get_full_name() == "Mine Theirs"


def test_a_shared_webhook_and_a_telegram_link_keep_what_was_changed_elsewhere(root):
    channel, _ = add_webhook(root.user, "https://hooks.invalid/", repository=a_repository())
    form = OpenForm(root.get(reverse("notifications")), "initial-needs")
    meanwhile(channel, needs=["failure"])
    form.send()
    assert "Someone else changed this to “Failures”" in words(form.send(needs=["question"]))
    assert Channel.objects.get().needs == ["failure"]

    link = TelegramLink.objects.create(user=root.user, telegram_id=7)
    form = OpenForm(root.get(reverse("telegram")), "only_own_tasks")
    meanwhile(link, only_own_tasks=True)
    form.send()
    assert stored(link, "only_own_tasks") == (True,)
