import signal
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError
from contextlib import ExitStack
from typing import Any

from agents.engine.workers.shutdown import end_with_parent, handle_pool_signals
from agents.management.base import DaedalusCommand
from agents.management.host_check import check_host
from agents.management.worker_state import marked_as_starting

_MOST_WORKERS = 256


class Command(DaedalusCommand):
    help = "Run the django-q2 workers alone. SIGTERM drains them, and a second one ends them."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_workers_argument(parser)
        parser.add_argument("--parent", type=int, help=SUPPRESS)

    def handle(self, *, workers: int, parent: int | None, **options: Any) -> None:
        check_host(serves_pages=False)
        handle_pool_signals()
        if parent:
            end_with_parent(parent, signal.SIGINT)
        with ExitStack() as starting:
            starting.enter_context(marked_as_starting())
            # Slow to import, and `up` imports this module only for its arguments.
            from agents.engine.workers.pool import run_pool

            run_pool(workers, once_serving=starting.close)


def add_workers_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--workers", type=_count, default=4, help="how many tasks work at once (default: 4)"
    )


def _count(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= _MOST_WORKERS):
        raise ArgumentTypeError(f"give a number from 1 to {_MOST_WORKERS}, not {text!r}")
    return int(text)
