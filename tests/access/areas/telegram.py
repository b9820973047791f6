from agents.features.telegram.models import TelegramLink
from tests.access.routes import ADMIN, AUTHOR, SIGNED_IN, Row, model_pages

API = [
    Row("api:telegram-code", "POST", "", SIGNED_IN, answers=409),  # No bot is set up.
    Row("api:telegram-link-list", "GET", "", SIGNED_IN),
    Row(
        "api:telegram-link-detail", "PUT", "telegram_link", AUTHOR | ADMIN, {"only_own_tasks": True}
    ),
    Row("api:telegram-link-detail", "DELETE", "telegram_link", AUTHOR | ADMIN),
]
PAGES = [
    Row("telegram", "GET", "", SIGNED_IN),
    Row("telegram", "POST", "", SIGNED_IN, answers=409),
    Row("change_telegram", "POST", "telegram_link", AUTHOR | ADMIN),
    Row("unlink_telegram", "POST", "telegram_link", AUTHOR | ADMIN),
]
ADMIN_PAGES = model_pages("agents_telegramlink", "telegram_link", ADMIN)
ADMIN_MODELS = {"TelegramLink"}


def populate(people, ids):
    link = TelegramLink.objects.create(user=people["submitter"], telegram_id=1, name="@submitter")
    return {"telegram_link": link.pk}
