"""Runs one small task on each real service that a file of settings names: docs/contributing.md."""

import os
import signal
import sys
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path

from agents.adapters.providers.settings import PROVIDERS
from agents.text.masking import Secrets, secrets_in
from daedalus_site.env import BadSetting, read_file
from tests.smoke import trials
from tests.smoke.installation import installation
from tests.smoke.parties import FOR_ALL, SERVICES, names_of, those_of, unknown_names
from tests.support.model_server import ModelServer

_LONGEST_REASON = 600
_TRIALS = {
    "GitHub": partial(trials.try_forge, "GITHUB"),
    "GitLab": partial(trials.try_forge, "GITLAB"),
    "Telegram": trials.try_telegram,
    "Mail": trials.try_mail,
}


def main(file):
    settings = _settings_in(file)
    for_all = those_of(FOR_ALL, settings)
    for_all["NO_PROXY"] = f"127.0.0.1,{for_all.get('NO_PROXY', '')}".rstrip(",")
    # The file's names are read in upper case, and git takes http_proxy only in lower.
    for_all |= {name.lower(): for_all[name] for name in for_all if name.endswith("_PROXY")}
    os.environ.update(for_all)  # This process cleans up on the forges.
    secrets = Secrets(secrets_in(settings))
    passed = []

    def report(name, is_set, trial):
        if not is_set:
            return print(f"not set  {name}", flush=True)
        try:
            verdict, words = "passed", trial()
        except Exception as error:  # One party's failure must not cost the others their turn.
            verdict, words = "FAILED", str(error)
        passed.append(verdict == "passed")
        said = " ".join(secrets.masked(words).split())[-_LONGEST_REASON:]
        return print(f"{verdict}   {name}: {said}", flush=True)

    for provider in PROVIDERS.values():
        own = those_of(names_of(provider), settings)
        report(provider.title, own, partial(trials.try_provider, provider, for_all | own))
    with ExitStack() as stack:

        @cache
        def shared():
            """A scripted model costs nothing, and writes only known text to these services."""
            model = stack.enter_context(ModelServer(None))
            own = those_of([each for group in SERVICES.values() for each in group], settings)
            own |= for_all | model.environment()
            email = settings.get("SMOKE_EMAIL_TO", "")
            return *stack.enter_context(installation(own, email)), model

        for name, patterns in SERVICES.items():
            report(name, those_of(patterns, settings), lambda name=name: _TRIALS[name](*shared()))
    if not passed:
        sys.exit(f"{file} sets no party, so nothing was tried: see docs/contributing.md.")
    sys.exit(0 if all(passed) else 1)


def _settings_in(file):
    """From that file alone. Keys in the environment or in a .env are never used."""
    if not file.is_file():
        sys.exit(
            f"There is no {file}: put the settings to try in it, as docs/contributing.md says."
        )
    try:
        settings = {name: value for name, value in read_file(file).items() if value.strip()}
    except BadSetting as error:
        sys.exit(str(error))
    if unknown := ", ".join(unknown_names(settings)):
        sys.exit(f"The smoke test does not use {unknown}: correct or remove that in {file}.")
    return settings


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        main(Path(sys.argv[1]))
    except KeyboardInterrupt:
        sys.exit(130)
