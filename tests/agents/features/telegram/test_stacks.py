from agents.flow.table import Phase
from agents.models import Approval
from tests.support.stacks import stacked, states_of


def test_a_finished_stack_is_one_notice_whose_buttons_approve_the_lowest_few(phone):
    changes = stacked(phone.user)

    diff, asked = phone.news()
    assert all(each.title in asked.text for each in changes)
    assert all(each.diff.encode() in diff.file[1] for each in changes)
    assert list(asked.buttons)[:3] == ["Approve all 3", "Approve the first 2", "Approve"]

    assert "Approved 2 changes" in phone.presses(asked, "Approve the first 2")
    assert states_of(changes) == ["approved", "approved_ahead", "stacked"]


def test_a_button_is_stale_once_any_of_its_changes_differs(phone):
    changes = stacked(phone.user)
    asked = phone.news()[-1]
    Approval.objects.filter(pk=changes[1].pk).update(tree="f" * 40)

    assert "stale" in phone.presses(asked, "Approve all 3")
    assert states_of(changes) == ["pending", "stacked", "stacked"]


def test_only_the_first_change_is_announced_while_agents_work(phone):
    stacked(phone.user, "ab", phase=Phase.CODING)

    asked = phone.news()[-1]
    assert "Add b" not in asked.text
    assert list(asked.buttons) == ["Approve", "Request changes", "Reject"]
    assert phone.news() == []
