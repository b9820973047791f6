import asyncio
import signal
from argparse import SUPPRESS, ArgumentParser
from contextlib import ExitStack, closing, suppress
from typing import Any

from django.conf import settings

from agents.disk import file_lock
from agents.engine.messaging import wake
from agents.engine.workers.shutdown import end_with_parent
from agents.faults import Fault
from agents.features.telegram.checks import RUNNING
from agents.features.telegram.queries import bot_address
from agents.management.base import DaedalusCommand


class Command(DaedalusCommand):
    help = "Run the Telegram bot alone."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--parent", type=int, help=SUPPRESS)

    def handle(self, *, parent: int | None, **options: Any) -> None:
        if parent:
            end_with_parent(parent)
        else:
            bot_address()  # Under `up`, the bot waits for the setting to be corrected.
        lock = settings.DAEDALUS_HOME / "stores" / "telegram.lock"  # Where every host sees it.
        with ExitStack() as held:
            try:
                held.enter_context(file_lock(lock, wait=False))
            except BlockingIOError:
                raise Fault(
                    "This installation's bot is running already: stop that first."
                ) from None
            held.enter_context(closing(wake.Listener(RUNNING)))
            asyncio.run(_run_until_signalled())


async def _run_until_signalled() -> None:
    # This loads python-telegram-bot, which --help does not need.
    from agents.features.telegram.bot.main import run

    running = asyncio.create_task(run())
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, running.cancel)
    with suppress(asyncio.CancelledError):
        await running
