"""A run's figures in words, and its results as files. Each is written one row at a time."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain

from django.http import FileResponse

from agents.models.budgets import dollars
from research.attachments import attachment
from research.evaluations.queries import (
    RESULT_FIELDS,
    Figures,
    all_result_data,
    figures_by_run,
    figures_of,
    predictions_of,
    spent_by,
)
from research.evaluations.statistics import percent
from research.export.spreadsheet import csv_lines
from research.models import Evaluation


def json_report(runs: list[Evaluation]) -> Iterator[str]:
    figures = figures_by_run(runs).values()
    yield "{"
    for name in ("total", "resolved", "errors"):
        yield f'"{name}": {sum(getattr(each, name) for each in figures)}, '
    yield '"instances": ['
    for index, data in enumerate(chain.from_iterable(map(all_result_data, runs))):
        yield f"{',' if index else ''}\n  {json.dumps(data)}"
    yield "\n]}\n"


def prediction_lines(run: Evaluation) -> Iterator[str]:
    return (f"{json.dumps(prediction)}\n" for prediction in predictions_of(run))


def results_csv(run: Evaluation) -> Iterator[str]:
    rows = ([data[name] for name in RESULT_FIELDS] for data in all_result_data(run))
    return csv_lines(RESULT_FIELDS, rows)


def summary(run: Evaluation) -> str:
    figures = figures_of(run)
    lines = [f"{run}: {_rate(figures)}"]
    apart = {
        "in error": figures.errors,
        "left in flight": figures.under_way,
        "not run": figures.not_run,
    }
    if counts := [f"{count:,} {what}" for what, count in apart.items() if count]:
        lines.append(f"Not scored, of {figures.total:,} in all: {', '.join(counts)}.")
    if figures.cut_short:
        lines.append(f"Cut short by a question or a limit, and scored: {figures.cut_short:,}.")
    if run.uses_agents:
        spent = spent_by(run)
        lines.append(f"Coder: {run.agent_names}.")
        lines.append(f"Tokens: {spent.tokens:,}. Cost: {dollars(spent.cost_usd)}.")
    if run.pause_reason:
        lines.append(f"Paused. {run.pause_reason}")
    return "\n  ".join(lines)


def _rate(figures: Figures) -> str:
    if figures.rate is None or not figures.interval:
        return "no instance was scored."
    low, high = map(percent, figures.interval)
    return (
        f"resolved {figures.resolved:,} of {figures.scored:,} scored "
        f"({percent(figures.rate)}; 95% interval {low} to {high})."
    )


def predictions_file(run: Evaluation) -> FileResponse:
    return _file(f"predictions-{run.pk}.jsonl", prediction_lines(run))


def results_file(run: Evaluation) -> FileResponse:
    return _file(f"results-{run.pk}.csv", results_csv(run))


def _file(name: str, lines: Iterable[str]) -> FileResponse:
    return attachment(name, lambda file: file.writelines(line.encode() for line in lines))
