import os
import socket
from argparse import ArgumentParser
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.db import connections

from agents import hooks
from agents.actions.registry import register_target
from agents.faults import Fault
from agents.management.address import Address, add_address_arguments, startup_message
from agents.management.base import DaedalusCommand
from agents.management.commands.worker import add_workers_argument
from agents.management.host_check import check_host
from agents.management.supervisor import supervise
from agents.queries.configuration import choose_sandbox


class Command(DaedalusCommand):
    help = "Run the web process, the workers and any Telegram bot, and restart any that dies."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_address_arguments(parser)
        add_workers_argument(parser)

    def handle(self, *, host: str, port: int, workers: int, **options: Any) -> None:
        address = Address(host, port)
        with address.claimed():
            self._serve(address, workers)

    def _serve(self, address: Address, workers: int) -> None:
        host, port = address.host, address.port
        # The links that workers send must lead to where the pages really are.
        os.environ.update(WEB_HOST=host, WEB_PORT=str(port))
        check_host(serves_pages=True)
        register_target()
        message = _full_message(address)
        connections.close_all()

        def print_once_listening() -> bool:
            try:
                socket.create_connection((urlsplit(address.url).hostname, port), 1).close()
            except OSError:
                return False
            self.stdout.write(message)
            self.stdout.flush()
            return True

        commands = [
            ["web", "--host", host, "--port", str(port)],
            ["worker", "--workers", str(workers)],
        ]
        for feature_processes in hooks.up_processes:
            commands += feature_processes()
        supervise(commands, until_true=print_once_listening)


def _full_message(address: Address) -> str:
    lines = [startup_message(address)]
    try:
        if choose_sandbox().backend == "local":
            lines += ["", "Agents' commands run as plain processes, with no sandbox."]
    except Fault as fault:
        lines += ["", str(fault)]
    return "\n".join(["", *lines, "", f"Its data is in {settings.DAEDALUS_HOME}. Ctrl-C stops it."])
