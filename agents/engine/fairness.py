"""Chooses the queued step that runs next, so that no user starves the others.

Each submitter has one share, and another for their evaluations. The next step goes to the share
with the fewest running, and among those to the one that has waited longest for its turn. Within
a share, tasks that have begun go before those that have not.
"""

import threading
from collections import Counter
from collections.abc import Callable
from datetime import datetime
from typing import Any, TypeVar

from django.db.models import Exists, OuterRef, QuerySet

from agents.models import Step

T = TypeVar("T")

_SHARE = ("task__submitter_id", "task__repository__is_throwaway")
_TURNS_REMEMBERED = 200

# Threads that picked together would all pick the same step, and all but one would pick again.
_picking = threading.Lock()


def claim_fairest(claim: Callable[[int], T | None]) -> T | None:
    """Claim the next step. `claim` returns None if another process got that step first."""
    with _picking:
        while (step_id := fairest_step()) is not None:
            if (claimed := claim(step_id)) is not None:
                return claimed
    return None


def fairest_step() -> int | None:
    running: Counter[tuple[int, bool]] = Counter()
    first: dict[tuple[int, bool], tuple[datetime, int]] = {}
    for pk, state, queued, submitter, evaluates in _unfinished():
        if state == Step.State.RUNNING:
            running[submitter, evaluates] += 1
        else:
            first.setdefault((submitter, evaluates), (queued, pk))
    if not first:
        return None
    fewest = min(running[share] for share in first)
    tied = {share: step for share, step in first.items() if running[share] == fewest}
    if len(tied) > 1:
        # A share's wait begins anew with each turn, or an old backlog would win every tie.
        turns = Step.objects.filter(started__gt=min(tied.values())[0]).order_by("-started")
        for started, submitter, evaluates in turns.values_list("started", *_SHARE)[
            :_TURNS_REMEMBERED
        ]:
            if step := tied.get((submitter, evaluates)):
                tied[submitter, evaluates] = (max(step[0], started), step[1])
    return min(tied.values())[1]


def _unfinished() -> QuerySet[Step, Any]:
    begun = Exists(Step.objects.filter(task=OuterRef("task"), started__isnull=False))
    steps = Step.objects.filter(state__in=Step.UNFINISHED).order_by(begun.desc(), "queued")
    return steps.values_list("pk", "state", "queued", *_SHARE)
