"""One person's chat with the bot. The bot's messages to it go through the outbox."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.contrib.auth.models import User
from django.db.models import QuerySet

from agents.features.telegram.bot.formatting import Block, as_messages
from agents.features.telegram.models import TelegramLink, TelegramMessage
from agents.known_secrets import known_secrets
from agents.queries.links import page_url
from agents.refusals import Forbidden
from agents.text.cleaning import storable

Buttons = Sequence[Sequence[tuple[str, str]]]


@dataclass
class Chat:
    bot_id: int
    id: int  # In a private chat, also the person's id.
    link: TelegramLink | None

    @property
    def user(self) -> User:
        if self.link is None:
            raise Forbidden(
                f"This chat is linked to no user: get a code at {page_url('telegram')} "
                "and send it here."
            )
        if not self.link.user.is_active:
            raise Forbidden("Your account is deactivated: ask an admin.")
        return self.link.user

    @property
    def messages(self) -> QuerySet[TelegramMessage]:
        return TelegramMessage.objects.filter(bot_id=self.bot_id, chat_id=self.id, link=self.link)

    def say(
        self, *said: Block | str, buttons: Buttons = (), asks_for_reply: bool = False, **about: Any
    ) -> None:
        """Queue a message, split if it is long. Every part gets the model fields in `about`."""
        blocks = [Block(each) if isinstance(each, str) else each for each in said]
        secrets = known_secrets()  # Masked first: a secret that is escaped or cut is not found.
        texts = as_messages(Block(secrets.masked(storable(b.text)), b.tag) for b in blocks)
        parts = [
            TelegramMessage(bot_id=self.bot_id, chat_id=self.id, link=self.link, html=text, **about)
            for text in texts
        ]
        parts[-1].buttons, parts[-1].asks_for_reply = list(buttons), asks_for_reply
        TelegramMessage.objects.bulk_create(parts)
