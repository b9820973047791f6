"""Split a bill between people. Amounts are whole cents."""


def split(total, people):
    """What each person pays."""
    if people < 1:
        raise ValueError("a bill needs at least one person")
    return [total // people] * people
