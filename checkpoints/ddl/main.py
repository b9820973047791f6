"""The `ddl` program. The hook and `save` run all the time, so they bypass `argparse`."""

import os
import sys


def main() -> int:
    arguments = sys.argv[1:]
    if arguments[:1] == ["hook"] and not {"-h", "--help"}.intersection(arguments):
        from checkpoints.ddl import hook

        os._exit(hook.main(arguments[1:]))  # Skips the interpreter's shutdown, which takes 5 ms.

    match arguments:
        case ["save", *words] if not words or (len(words) == 2 and words[0] == "-m"):
            from checkpoints.ddl import commands

            return commands.call("save.save", {"message": "".join(words[1:])})

    from checkpoints.ddl import cli

    return cli.main(arguments)
