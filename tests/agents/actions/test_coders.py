"""Choosing the agent that a coder is: where, by whom, and what is refused."""

import pytest

from agents.actions.control import resume_task, send_message, stop_task
from agents.actions.installation import set_agents
from agents.actions.registry import register_target
from agents.actions.repositories import change_repository
from agents.actions.time_travel import fork_task
from agents.faults import Fault
from agents.flow.table import Intent, Phase, StepName
from agents.management.commands import doctor
from agents.models import Installation, Repository, Role, Task
from agents.queries.configuration import resolve_config
from agents.refusals import Refusal
from tests.agents.web.pages import OpenForm, client_of, send, signed_in, words
from tests.support.rows import a_task, a_user

GOOSE = "acp:goose acp"
LARGE_MODEL, SMALL_MODEL = "claude-sonnet-5-5", "gpt-4"


@pytest.fixture
def programs(site, tmp_path, monkeypatch):
    """The only folder on PATH that may hold an agent. No test here starts one."""
    folder = tmp_path / "programs"
    folder.mkdir()
    monkeypatch.setattr(
        "agents.queries.coders.which", lambda name: next(map(str, folder.glob(name)), None)
    )
    return folder


def with_small_models(site):
    """Gives the coders a model whose context no outside agent's prompt fits in."""
    site.environment |= {"CODER_1_MODEL": SMALL_MODEL, "CODER_2_MODEL": SMALL_MODEL}


def agents_of(task):
    config = resolve_config(Task.objects.get(pk=task.pk))
    return config.agent_of("coder_1"), config.agent_of("coder_2")


def test_a_task_beats_its_repository_which_beats_the_settings_page_which_beats_the_file(site):
    task = site.submit()
    assert agents_of(task) == ("builtin", "builtin")
    site.environment |= {"CODER_1_AGENT": " opencode ", "CODER_2_AGENT": GOOSE}
    assert agents_of(task) == ("opencode", GOOSE)
    set_agents(site.admin, {"coder_1_agent": "claude"})
    assert agents_of(task) == ("claude", GOOSE)
    change_repository(site.admin, task.repository, {"coder_2_agent": "builtin"})
    assert agents_of(task) == ("claude", "builtin")
    assert agents_of(site.submit(agent="opencode")) == ("opencode", "opencode")


def test_a_follow_up_keeps_the_agent_of_its_task(site):
    task = a_task(site.admin, Phase.COMPLETE, intent=Intent.CODE, agent="claude")
    follow_up = send_message(site.admin, task.pk, "And multiply")
    assert follow_up.pk != task.pk
    assert agents_of(follow_up) == ("claude", "claude")


@pytest.mark.parametrize(
    ("agent", "fix"),
    [
        ("cluade", "choose builtin, claude, codex, gemini, opencode or acp:COMMAND"),
        ("acp:", "needs the command"),
        ("acp:goose 'acp", "open quote"),
        ("acp:one\ntwo", "one line"),
        ("acp:" + "x" * 1000, "at most 1,000"),
        ("gemini", "a larger model"),
    ],
)
def test_an_agent_that_cannot_work_is_refused_with_the_fix_and_starts_no_task(site, agent, fix):
    with_small_models(site)
    reply = signed_in(site.admin).post(
        "/api/task", {"task": "Add subtract", "agent": agent}, content_type="application/json"
    )
    assert reply.status_code == 400
    assert fix in reply.json()["detail"]
    assert not Task.objects.exists()


def test_only_an_admin_names_a_command_and_others_choose_among_those(site):
    maintainer, repository = a_user("maintainer", Role.MAINTAINER), register_target()
    other = Repository.objects.create(name="other", path="/other", coder_1_agent=GOOSE)
    for name in (GOOSE, "acp:/bin/sh"):
        with pytest.raises(Refusal, match="Only an admin"):
            site.submit(user=maintainer, agent=name)
        with pytest.raises(Refusal, match="Only an admin"):
            change_repository(maintainer, repository, {"coder_1_agent": name})
    change_repository(maintainer, other, {"coder_2_agent": GOOSE})
    change_repository(site.admin, repository, {"coder_2_agent": GOOSE})

    assert site.submit(user=a_user("developer"), agent=GOOSE).agent == GOOSE
    with pytest.raises(Refusal, match=f"or choose {GOOSE}"):
        site.submit(user=maintainer, agent=f"{GOOSE} --more")


def test_a_command_keeps_no_key(site):
    key = site.environment["OPENAI_API_KEY"]
    site.environment["CODER_1_AGENT"] = f"acp:goose --key {key}"
    assert agents_of(site.submit())[0] == "acp:goose --key [secret]"
    assert site.submit(agent=f"acp:goose --key {key}").agent == "acp:goose --key [secret]"


def test_a_fork_keeps_or_changes_the_agent_under_the_same_rules(at_gate, site):
    with_small_models(site)
    developer, start = a_user("developer"), site.checkpoint(at_gate, "At the start").pk

    def fork(source, user=developer, **chosen):
        first = start if source == at_gate else site.checkpoint(source, "Forked").pk
        return fork_task(user, source.pk, first, **chosen)

    with pytest.raises(Refusal, match="a larger model"):
        fork(at_gate, agent="gemini")
    on_gemini = fork(at_gate, agent="gemini", model=LARGE_MODEL)
    assert agents_of(fork(on_gemini)) == ("gemini", "gemini")
    with pytest.raises(Refusal, match="a larger model"):
        fork(on_gemini, model=SMALL_MODEL)
    assert agents_of(fork(on_gemini, agent="builtin")) == ("builtin", "builtin")
    with pytest.raises(Refusal, match="Only an admin"):
        fork(fork(at_gate, site.admin, agent=GOOSE))

    page = signed_in(developer).get(f"/tasks/{on_gemini.pk}/")
    assert "coder gemini" in words(page)


def test_a_mistake_in_the_file_is_shown_and_fails_a_task_before_any_model_is_paid(site):
    site.environment["CODER_2_AGENT"] = "cluade"
    sentence = "Correct CODER_2_AGENT. There is no agent 'cluade'"
    assert sentence in words(signed_in(site.admin).get("/"))

    task = site.start()
    assert (task.phase, sentence in task.error) == (Phase.FAILED, True)
    assert site.requests() == []

    del site.environment["CODER_2_AGENT"]
    task = site.work(resume_task(site.admin, task.pk), until=StepName.LOAD_CONTEXT)
    stop_task(site.admin, task.pk)
    site.environment["CODER_2_AGENT"] = "cluade"
    assert sentence in site.work(resume_task(site.admin, task.pk)).error


def test_the_settings_page_saves_an_agent_only_with_a_model_that_it_can_use(site):
    with_small_models(site)
    form = OpenForm(signed_in(site.admin).get("/settings/"), having="coder_1_agent")
    for typed, fix in (("gemni", "There is no agent"), ("gemini", "a larger model")):
        page = form.send(coder_2_agent=typed, tester_model="openai/other")
        assert fix in page.context["form"].errors["coder_2_agent"][0]
        assert f'value="{typed}"' in page.text
        assert (Installation.load().coder_2_agent, Installation.load().tester_model) == ("", "")

    form.send(coder_2_agent="gemini", coder_2_model=LARGE_MODEL)
    assert Installation.load().coder_2_agent == "gemini"


def test_the_api_changes_an_agent_and_its_model_together_or_not_at_all(site):
    with_small_models(site)
    admin, repository = signed_in(site.admin), register_target()
    for route in (f"/api/v1/repositories/{repository.pk}/", "/api/v1/settings/"):

        def patch(route=route, **fields):
            return admin.patch(route, fields, content_type="application/json")

        assert patch(coder_1_agent="gemini").status_code == 400
        assert patch(coder_1_agent="gemini", coder_1_model=LARGE_MODEL).status_code == 200
        assert patch(coder_1_model=SMALL_MODEL).status_code == 400
        stored = admin.get(route).json()
        assert (stored["coder_1_agent"], stored["coder_1_model"]) == ("gemini", LARGE_MODEL)
    assert stored["agents_in_force"] == {"coder_1": "gemini", "coder_2": "builtin"}


def test_a_repositorys_page_marks_what_its_maintainer_may_not_set(site):
    repository = register_target()
    page = client_of(Role.MAINTAINER).get(f"/admin/agents/repository/{repository.pk}/change/")
    form = OpenForm(page, having="coder_1_agent")

    refused = form.send(coder_1_agent=GOOSE, fetch_hosts="10.0.0.0/8")
    errors = refused.context["adminform"].form.errors
    assert {name for name in errors if "Only an admin" in errors[name][0]} == {
        "coder_1_agent",
        "fetch_hosts",
    }
    form.send(coder_1_agent="opencode", fetch_hosts="docs.example")
    repository.refresh_from_db()
    assert (repository.coder_1_agent, repository.fetch_hosts) == ("opencode", "docs.example")


def test_the_pages_offer_what_is_installed_or_set_and_say_how_to_install_the_rest(site, programs):
    admin = signed_in(site.admin)
    assert 'name="agent"' not in admin.get("/").text

    (programs / "opencode").touch()
    site.environment["CODER_1_AGENT"] = GOOSE
    assert list(admin.get("/").context["agents"]) == ["builtin", "opencode", GOOSE]
    shown = words(admin.get("/settings/"))
    assert f"opencode found {programs}/opencode" in shown
    assert "codex not found npm install -g @agentclientprotocol/codex-acp" in shown
    assert "not found Put goose on the server's PATH" in shown

    send(admin, OpenForm(admin.get("/"), having="agent").action, text="Add one", agent="opencode")
    assert Task.objects.get().agent == "opencode"


def test_doctor_names_each_agent_in_force_and_what_it_lacks(site, programs, settings, monkeypatch):
    def verdicts():
        found = {}
        for name, check in doctor._checks():
            try:
                found |= {name: check()} if name.startswith("agent ") else {}
            except Fault as fault:
                found[name] = f"PROBLEM {fault}"
        return found

    assert verdicts() == {}
    site.environment |= {"CODER_1_AGENT": "opencode", "CODER_2_AGENT": "gemini"}
    site.environment["CODER_2_MODEL"] = SMALL_MODEL
    assert "install it with `npm install -g opencode-ai`" in verdicts()["agent opencode"]
    assert "a larger model" in verdicts()["agent gemini"]
    (programs / "opencode").touch()
    settings.SANDBOX = "bubblewrap"
    assert verdicts()["agent opencode"].startswith(f"{programs}/opencode, with ")
    site.environment["CODER_2_MODEL"] = LARGE_MODEL
    (programs / "gemini").touch()
    (programs / "node").write_text("#!/bin/sh\necho v18.20.4\n")
    (programs / "node").chmod(0o755)
    monkeypatch.setenv("PATH", str(programs), prepend=":")
    assert verdicts()["agent gemini"].startswith("PROBLEM Gemini CLI needs Node.js 20 or later")
    settings.SANDBOX = "docker"
    assert verdicts()["agent opencode"].startswith("PROBLEM No image is set")
