"""`daedalus eval run`, with the steps run inside the test's process."""

import json
import os
from contextlib import contextmanager

import pytest
from django.urls import reverse

from agents.actions.control import send_message
from agents.actions.repositories import add_repository
from agents.actions.time_travel import fork_task
from agents.features.memories.actions import add_memory
from agents.features.memories.models import Memory
from agents.features.notifications.queries import unnoticed_waits
from agents.flow.table import StepName
from agents.models import Approval, AuditRecord, Event, Task
from agents.models.model_profiles import ModelProfile
from agents.queries.verification import verify_revision
from agents.refusals import Forbidden
from research.evaluations import following
from research.evaluations.actions import stop_run
from research.evaluations.scheduling import tend_runs
from research.models import Evaluation, Result
from tests.agents.web.pages import signed_in, words
from tests.research.evaluations.suites import UNSEEN, run_command, subtract_row, write_suite
from tests.support.model_server import call, calls, http_error, in_turn
from tests.support.outside_agents import SMALL, Outside, has_heard, sh, steps, with_small_agent
from tests.support.repositories import add_origin, git, make_repository
from tests.support.team import SUBTRACT, Team, finish, item, one_item, run, write

pytestmark = pytest.mark.slow


@pytest.fixture
def lab(site, tmp_path, monkeypatch):
    """The site with a suite. Its `between_steps` is called before each step."""

    def let_them_work():
        tend_runs()
        site.between_steps()
        site.step()

    @contextmanager
    def workers_for(runs, say):
        yield let_them_work

    def evaluate(*options, rows=None):
        suite = write_suite(tmp_path / "suite.jsonl", *(rows or [site.row]))
        done = run_command("run", suite, "--json", *options)
        done.report = json.loads(done.out)
        done.run = done.report["instances"][0]["run"]
        return done

    monkeypatch.setattr(following, "workers_for", workers_for)
    site.row, site.evaluate, site.between_steps = subtract_row(site.repository), evaluate, tuple
    site.rows = lambda count: [site.row | {"instance_id": f"calc-{n}"} for n in range(count)]
    site.model.script = one_item()
    return site


def statuses(done):
    return [instance["status"] for instance in done.report["instances"]]


def configuration(tmp_path, text):
    (tmp_path / "config.yaml").write_text(text)
    return "--config", tmp_path / "config.yaml"


def files_left(settings):
    return [path for path in settings.DAEDALUS_HOME.glob("[sw]*/*/**/*") if path.is_file()]


def test_a_configuration_chooses_the_quick_route(lab, tmp_path):
    done = lab.evaluate(*configuration(tmp_path, "route: quick"))

    assert statuses(done) == ["resolved"]
    assert set(lab.roles_called()) == {"coder", "peer_reviewer"}


def test_gold_resolves_and_empty_does_not_and_bad_rows_are_errors_of_their_own(lab, settings):
    lacking = {name: value for name, value in lab.row.items() if name != "test_patch"}
    rows = [
        lacking | {"instance_id": "lacking"},
        lab.row,
        lab.row | {"instance_id": "lost", "base_commit": "f" * 40},
    ]
    gold, empty = (lab.evaluate("--patches", kind, rows=rows) for kind in ("gold", "empty"))

    assert gold.report | {"instances": 0} == {
        "total": 3,
        "resolved": 1,
        "errors": 2,
        "instances": 0,
    }
    assert statuses(gold) == ["error", "resolved", "error"]
    assert statuses(empty) == ["error", "unresolved", "error"]
    scored = [(task.phase_label, task.tone) for task in Task.objects.filter(phase="complete")]
    assert scored == [("Unresolved", "bad"), ("Resolved", "good")]
    assert "Row 1 (lacking) lacks the column test_patch" in gold.report["instances"][0]["error"]
    assert gold.report["instances"][2]["error"].startswith("Row 3 (lost)")
    assert (gold.refusal, lab.model.requests, files_left(settings)) == ("", [], [])


def test_an_instance_goes_through_the_pipeline_unattended_and_sees_no_answer(
    lab, settings, tmp_path, monkeypatch
):
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)  # Which a sandbox may read.
    (tmp_path / "sign").write_text("Within reach")
    origin = add_origin(lab.repository)
    refs = git(lab.repository, "for-each-ref"), git(origin, "for-each-ref")
    look_around = run(
        "git log --all -p; git cat-file --batch-all-objects --batch | cat -v; git remote -v; "
        f"cat {tmp_path}/sign; grep -rh 'zz_un[s]een' {tmp_path}"
    )
    lab.model.script = Team([item("Add", calls(look_around, write("subtract.py", SUBTRACT)))])
    verdicts = []

    def verify_the_commit():
        if task := Task.objects.filter(stored_cursor__step=StepName.DOCUMENT).first():
            verdicts.extend(verify_revision(task.cursor.parent, task.repository.path)[1])

    lab.between_steps = verify_the_commit
    done = lab.evaluate()

    assert statuses(done) == ["resolved"]
    assert list(dict.fromkeys(lab.roles_called())) == [
        *("planner", "coder", "peer_reviewer", "planner_reviewer", "tester", "documenter")
    ]
    assert all(seen in lab.requests("coder")[-1].text for seen in ("Add files", "Within reach"))
    if settings.SANDBOX != "local":
        assert not [request for request in lab.requests() if UNSEEN in request.text]
    approval = Approval.objects.get()
    assert (approval.decided_by, approval.decider_name) == (None, "(automatic)")
    assert not AuditRecord.objects.filter(task__isnull=False).exists()
    assert "automatically" in verdicts[0].objections[0]
    assert (git(lab.repository, "for-each-ref"), git(origin, "for-each-ref")) == refs
    assert files_left(settings) == []

    task, client = Task.objects.get(), signed_in(lab.admin)
    assert done.report["instances"][0]["tokens"] == task.total_tokens > 0 < task.worked_seconds
    page = words(client.get(task.get_absolute_url()))
    assert "Approved automatically" in page and "Ready for PR" not in page
    for path in (f"/tasks/{task.pk}/checkpoints/", f"/approvals/{approval.pk}/"):
        assert client.get(path).status_code == 200
    assert client.get(f"/api/v1/tasks/{task.pk}/").json()["phase"] == "complete"
    assert client.get("/api/v1/tasks/").json()["results"] == []
    assert client.get("/api/status").status_code == 404

    [prediction] = map(json.loads, run_command("predictions", done.run).out.splitlines())
    assert list(prediction) == ["instance_id", "model_name_or_path", "model_patch"]
    assert "+    return a - b\n" in prediction["model_patch"]


def test_a_configuration_picks_models_and_switches_off_reviews_and_memory(lab, tmp_path):
    add_memory(lab.admin, add_repository(lab.admin, str(lab.repository)), {
        "text": "Write subtract in one line.", "kind": "style"
    })  # fmt: skip
    learnt = [{"kind": "insight", "text": "The calculator has one file for each operation."}]
    ending = call("finish", summary="Done.", commit_message="feat: x", learnt=learnt)
    lab.model.script = Team([item("Add", calls(write("subtract.py", SUBTRACT), ending))])
    text = (
        "peer_review: off\nconfigurations:\n  full: {model: openai/full}\n"
        "  bare: {model: openai/bare, planner_review: no, memory: no}\n"
    )
    in_flight = []
    lab.between_steps = lambda: in_flight.append(Result.objects.filter(status="under_way").count())
    done = lab.evaluate(*configuration(tmp_path, text), "--parallel", 1)

    assert (done.report["resolved"], max(in_flight)) == (2, 1)
    assert [each["configuration"] for each in done.report["instances"]] == ["full", "bare"]
    assert lab.requests("peer_reviewer") == []
    assert {request.model for request in lab.requests("planner_reviewer")} == {"full"}
    assert {each.model for each in lab.requests() if "in one line" in each.text} == {"full"}
    assert Memory.objects.count() == 1


def test_a_question_ends_the_instance_which_is_scored_on_its_files(lab):
    coder = in_turn(write("subtract.py", SUBTRACT), call("ask_human", question="And floats?"))
    lab.model.script = one_item(overrides={"coder": coder})
    done = lab.evaluate()

    assert statuses(done) == ["resolved"]
    assert "And floats?" in done.report["instances"][0]["cut_short"]
    assert "Cut short" in done.err


def test_an_instance_that_its_reference_cannot_resolve_is_not_held_against_agents(lab):
    needy = lab.row | {"test_patch": lab.row["test_patch"].replace("from subtract", "from absent")}
    done = lab.evaluate("--instance-max-tokens", 100, rows=[needy])

    assert statuses(done) == ["error"]
    assert "Even its reference patch fails here" in done.report["instances"][0]["error"]
    assert Event.objects.filter(message__contains="them with the reference patch").count() == 1


def test_a_bug_of_ours_is_an_error_and_no_failure_of_the_agents(lab, monkeypatch):
    monkeypatch.setattr("agents.flow.steps.review.shown_part", lambda *_: 1 / 0)
    done = lab.evaluate()

    assert statuses(done) == ["error"]
    assert "ZeroDivisionError" in done.report["instances"][0]["error"]


def test_an_instance_ends_at_its_own_budget_and_the_run_goes_on(lab):
    done = lab.evaluate("--instance-max-tokens", 100)

    assert (statuses(done), done.refusal, lab.model.requests) == (["unresolved"], "", [])
    assert "instance's budget of 100 tokens" in done.report["instances"][0]["cut_short"]


def test_a_run_pauses_at_its_budget_and_goes_on_with_a_larger_one(lab):
    coder = calls(write("subtract.py", SUBTRACT), finish()).but(usage=(19_000, 100))
    lab.model.script = Team([item("Add", coder)])
    paused = lab.evaluate("--max-tokens", 22_000, "--parallel", 1, rows=lab.rows(2))

    assert statuses(paused) == ["under_way", "not_run"]
    assert "run's budget of 22,000 tokens" in paused.err and "--resume" in paused.refusal
    task = Task.objects.get()
    assert task.total_tokens <= 22_000 and unnoticed_waits() == []
    with pytest.raises(Forbidden, match="evaluation"):
        send_message(lab.admin, task.pk, "yes")
    with pytest.raises(Forbidden):
        fork_task(lab.admin, task.pk, lab.checkpoint(task, "After planning").pk)

    done = run_command("run", "--resume", paused.run, "--max-tokens", 10**6)
    assert "resolved 2 of 2" in done.out and done.refusal == ""
    assert len(lab.requests("planner")) == len(lab.requests("coder")) == 2


def test_a_budget_in_dollars_pauses_the_run_before_a_model_with_no_price_is_called(lab, tmp_path):
    options = configuration(tmp_path, "model: openai/nameless")
    done = lab.evaluate(*options, "--instance-max-cost-usd", 1)

    assert "The price of openai/nameless is unknown" in done.err
    assert (statuses(done), lab.model.requests) == (["under_way"], [])


def test_a_providers_fault_is_an_error_that_can_be_retried(lab, settings):
    lab.model.script = lambda request: http_error(401)
    failed = lab.evaluate()

    assert (failed.report["errors"], files_left(settings)) == (1, [])
    assert "--retry-errors" in failed.err and "No instance could be scored" in failed.refusal

    lab.model.script = one_item()
    again = lab.evaluate("--retry-errors")
    assert (again.run, statuses(again)) == (failed.run, ["resolved"])


def test_a_fault_in_scoring_is_retried_without_paying_a_model_again(lab):
    def lose_the_clone():
        if task := Task.objects.filter(stored_cursor__step=StepName.SCORE).first():
            git(task.repository.path, "update-ref", "-d", "refs/heads/main")

    lab.between_steps = lose_the_clone
    failed = lab.evaluate()
    assert statuses(failed) == ["error"]

    lab.between_steps, paid = tuple, len(lab.model.requests)
    assert "resolved 1 of 1" in run_command("run", "--resume", failed.run, "--retry-errors").out
    assert len(lab.model.requests) == paid


def test_the_same_command_picks_up_a_run_until_its_end_has_been_printed(lab):
    lab.between_steps = lambda: stop_run(lab.admin, Evaluation.objects.get().pk)
    stopped = lab.evaluate("--patches", "empty")
    assert "Stopped by admin" in stopped.err and statuses(stopped) == ["under_way"]

    lab.between_steps = tuple
    assert f"Going on with run {stopped.run}" in lab.evaluate("--patches", "empty").err

    Evaluation.objects.update(is_reported=False)  # It ended while no command was watching.
    assert statuses(lab.evaluate("--patches", "empty")) == ["unresolved"]
    assert Task.objects.count() == 1
    assert f"Started run {stopped.run + 1}" in lab.evaluate("--patches", "empty").err


def test_a_plan_and_a_changed_manifest_pass_their_gates_without_a_person(lab, tmp_path):
    gems = make_repository(tmp_path / "gems", {"Gemfile": "gem 'one'\n"})
    lab.model.script = Team([item("Add a gem", write("Gemfile", "gem 'two'\n"))])

    def ask_for_the_plan_and_stop_at_the_review():
        Task.objects.update(approve_plan=True)
        if Task.objects.filter(stored_cursor__step=StepName.PEER_REVIEW).exists():
            stop_run(None, Evaluation.objects.get().pk)

    lab.between_steps = ask_for_the_plan_and_stop_at_the_review
    row = {"repo": str(gems), "base_commit": "main", "setup_command": "true"}
    lab.evaluate(rows=[lab.row | row])

    assert list(Approval.objects.values_list("type", "state", "decider_name")) == [
        *(("setup", "approved", "(automatic)"), ("plan", "approved", "(automatic)"))
    ]


@pytest.mark.parametrize(
    ("arguments", "sentence"),
    [
        ([], "Name a suite"),
        (["absent.jsonl"], "There is no file or folder absent.jsonl"),
        (["--resume", 7], "There is no evaluation run 7"),
        (["--resume", 7, "--limit", 1], "leave out --limit"),
        (["suite.jsonl", "--only", "other"], "no instance other"),
        (["suite.jsonl", "--config", "absent.yaml"], "absent.yaml cannot be read"),
    ],
)
def test_a_mistaken_command_starts_nothing(
    db, settings, tmp_path, monkeypatch, arguments, sentence
):
    settings.DAEDALUS_HOME = tmp_path
    monkeypatch.chdir(write_suite(tmp_path / "suite.jsonl", {"instance_id": "one"}).parent)
    done = run_command("run", *arguments)

    assert sentence in done.refusal
    assert (done.out, Evaluation.objects.count()) == ("", 0)


def test_an_outside_agent_is_compared_with_the_built_in_coder(lab, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", with_small_agent(tmp_path / "agent/bin", os.environ["PATH"]))
    # At these prices a token costs a tenth of a cent.
    ModelProfile.objects.create(name="openai/priced", prompt_price=1000, completion_price=1000)
    solves = steps(**{"a - b": sh(f"echo '{SUBTRACT}' > subtract.py")})
    lab.model.script = script = Outside(solves)
    script.team = Team([item("Add subtract", write("subtract.py", SUBTRACT.replace("-", "+")))])
    text = f"model: openai/priced\nconfigurations:\n  ours:\n  theirs:\n    agent: {SMALL}"

    done = lab.evaluate(*configuration(tmp_path, text), "--instance-max-cost-usd", "1000")

    ours, theirs = done.report["instances"]
    assert (ours["agent"], ours["status"]) == ("builtin", "unresolved")
    assert (theirs["agent"], theirs["status"]) == (SMALL, "resolved")
    task = Task.objects.get(pk=theirs["task_id"])
    assert (
        task.model_calls == len(lab.requests()) - Task.objects.get(pk=ours["task_id"]).model_calls
    )
    assert theirs["cost_usd"] == pytest.approx(theirs["tokens"] / 1000)
    assert f"Coder: {SMALL}.\n  Tokens: {theirs['tokens']:,}. Cost: $" in done.err
    assert len(script.requests) == 2
    assert not any(has_heard(request, UNSEEN) for request in script.requests)
    admin, runs = signed_in(lab.admin), {"runs": [ours["run"], theirs["run"]]}
    assert f"coder {SMALL}" in words(admin.get(reverse("compare_evaluations"), runs))
    compared = admin.get("/api/v1/evaluations/compare/", runs).json()["runs"][1]
    assert (compared["agents"]["coder_1"], compared["difference"]["gained"]) == (SMALL, 1)


def test_an_agent_that_cannot_use_its_model_starts_no_run(lab, tmp_path):
    text = "configurations:\n  fine:\n  cramped: {agent: codex, model: gpt-4}"
    suite = write_suite(tmp_path / "suite.jsonl", lab.row)
    done = run_command("run", suite, *configuration(tmp_path, text))
    assert done.refusal.startswith("cramped: gpt-4 reads 8,192 tokens at most")
    assert not Evaluation.objects.exists()
