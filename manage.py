#!/usr/bin/env python
import os
import sys

from django.core.management import execute_from_command_line

from agents.client import CLIENT_COMMANDS
from agents.faults import Fault
from daedalus_site import cli

if __name__ == "__main__":
    if sys.argv[1:] and sys.argv[1] in CLIENT_COMMANDS:
        cli.main()  # It exits.
    os.environ["DJANGO_SETTINGS_MODULE"] = "daedalus_site.settings"
    try:
        execute_from_command_line(sys.argv)
    except Fault as fault:
        sys.exit(f"manage.py: {fault}")
