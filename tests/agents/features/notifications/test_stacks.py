from agents.actions.approvals import decide_approval
from agents.features.notifications.actions import add_webhook
from agents.features.notifications.jobs import empty_outbox
from agents.features.notifications.models import Delivery
from agents.queries.status import pending_approval
from tests.support.receivers import WebhookReceiver
from tests.support.team import two_items, write


def test_people_are_told_of_the_first_change_and_of_all_and_not_again(site):
    site.environment["TEST_COMMAND"] = ""
    told_in = []
    with WebhookReceiver() as hook:
        add_webhook(site.admin, hook.url)
        task = site.submit(two_items(docs=write("README.md", "Docs.\n")))
        while task.phase != "complete":
            if not site.step():
                decide_approval(site.admin, pending_approval(task).pk, approved=True)
            task.refresh_from_db()
            empty_outbox()
            told_in += [task.phase] * (Delivery.objects.filter(state="sent").count() - len(told_in))

    assert told_in == ["coding", "waiting_for_approval"]
