"""The log's part of the settings."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from daedalus_site import env

_SERVERS = ("up", "web", "worker", "telegram")


def logging(values: Mapping[str, str], home: Path, level: str) -> dict[str, Any]:
    command = "".join(sys.argv[1:2])
    is_server = command in _SERVERS
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {
            "lines": {
                "()": "daedalus_site.logs.LineFormatter",
                "part": command if is_server else "command",
            }
        },
        "handlers": {
            "console": {
                "class": "daedalus_site.log_handlers.Console",
                "formatter": "lines",
                # Other commands have output of their own.
                "level": "NOTSET" if is_server or level == "DEBUG" else "WARNING",
            },
            "file": {
                "()": "daedalus_site.log_handlers.SharedFile",
                "formatter": "lines",
                "path": home / "daedalus.log",
                "most_bytes": env.number(values, "LOG_MAX_MB", 10, most=10_000) * 2**20,
                "backups": env.number(values, "LOG_BACKUPS", 5, most=100),
            },
        },
        "root": {"handlers": ["console", "file"], "level": "WARNING"},
        "loggers": {
            "agents": {"level": level},
            "research": {"level": level},
            "django.request": {"level": "ERROR"},
            "mcp": {"level": "CRITICAL"},  # A server could fill the log. Its faults are reported.
        },
    }
