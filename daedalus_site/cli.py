"""The `daedalus` command. Most of its commands are Django's kind, and manage.py has them too."""

import gc
import os
import sys

COMMANDS = {
    "up": "run everything: the web process, the workers and, if it is set up, the Telegram bot",
    "web": "run the web process alone",
    "worker": "run the workers alone",
    "telegram": "run the Telegram bot alone",
    "user": "create a user (user add NAME), or a link to reset a password (user reset NAME)",
    "token": "make an API token for a user",
    "task": "submit a task",
    "inspect": "show what Daedalus finds out about a repository",
    "verify": "check that a commit is exactly what was approved",
    "eval": "measure agents on a suite of tasks (eval run), or build one (eval mine)",
    "export": "write trajectories and people's decisions as a data set",
    "doctor": "check the installation",
    "backup": "write the database and the stores to one file",
    "restore": "bring a new home up to the state of a backup",
    "gc": "free the workspaces and checkpoints of old tasks now",
}


def main() -> None:
    name, *arguments = sys.argv[1:] or ["--help"]
    if name in ("--help", "-h", "help"):
        print(_usage())
    elif name == "--version":
        from importlib.metadata import version

        print(version("daedalus"))
    elif name not in COMMANDS:
        print(f"daedalus: there is no command {name!r}.\n\n{_usage()}", file=sys.stderr)
        sys.exit(2)
    else:
        from daedalus_site.env import BadSetting  # Imported late, so that help is quick.

        try:
            _run(name, arguments)
        except BadSetting as error:
            sys.exit(f"daedalus: {error}")
        except KeyboardInterrupt:
            sys.exit(130)


def _run(name: str, arguments: list[str]) -> None:
    if name == "inspect":  # It needs no home, no database and no Django.
        from daedalus_site.inspection import inspect

        inspect(arguments)
        return

    gc.disable()  # What start-up makes lives until the end, so collecting would only delay it.
    import django
    from django.core.management import CommandError, get_commands, load_command_class

    # Always overwritten: in a developer's shell, the variable names their own project.
    os.environ["DJANGO_SETTINGS_MODULE"] = "daedalus_site.settings"
    django.setup()
    if name not in get_commands():
        sys.exit(f"daedalus: {name} belongs to a feature that is not in INSTALLED_APPS.")
    command = load_command_class(get_commands()[name], name)
    gc.freeze()
    gc.enable()
    parser = command.create_parser("daedalus", name)
    parser.called_from_command_line = True
    try:
        command.execute(**vars(parser.parse_args(arguments)))
    except CommandError as error:
        sys.exit(f"daedalus: {error}")


def _usage() -> str:
    listing = "\n".join(f"  {name:9}{purpose}" for name, purpose in COMMANDS.items())
    return f"usage: daedalus COMMAND [--help]\n\n{listing}"
