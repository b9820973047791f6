"""Why a person's request is not carried out. Each message is a sentence that they can act on."""


class Refusal(Exception):
    status = 400


class Ambiguous(Refusal):
    """The request fits several repositories. Its sender repeats it with one of `choices`."""

    def __init__(self, choices: list[str], *, unknown: str = "") -> None:
        shown = choices[:10] + ["another"] * (len(choices) > 10)
        question = f"Which repository do you mean: {' or '.join(shown)}?"
        if unknown:
            question = (
                f"{unknown} is not a repository that Daedalus may use, if it is one at all. "
                f"Is the task for {' or '.join(shown)}?"
            )
        super().__init__(
            f"{question} Send the task again with that one chosen, "
            f'or begin it with "In {choices[0]}:".'
        )
        self.question, self.choices = question, choices


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    """The object does not exist, or this person may not see it."""

    status = 404


class NothingToExport(NotFound):
    """A download would have no rows. An empty file would look like a fault, or pass for data."""

    def __init__(self, why: str) -> None:
        super().__init__(f"There is nothing to export: {why}")


class Conflict(Refusal):
    """The request was sound, but the task has moved on."""

    status = 409
