import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.flow.config import MODEL_ROLES
from agents.refusals import Refusal
from research.evaluations.configurations import Configuration, read_configurations

ONE = "name: cheap\nmodel: small\nmodels:\n  planner: ollama:big:70b\npeer_review: false\n"
CHEAP = Configuration(
    "cheap",
    dict.fromkeys(MODEL_ROLES, "small") | {"planner": "ollama:big:70b"},
    frozenset({"peer_review"}),
)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("configurations") / "trial.yaml"

    def read(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_configurations(path)

    return read


@pytest.mark.parametrize(
    "content",
    [
        ONE,
        ONE.replace("\n", "\r\n").encode("utf-8-sig"),
        ONE.encode("utf-16"),
        f"# Ours\n---\n\n{ONE}\n---\n",
        ONE.replace("peer_review: false", "Peer-Review: 'Off'").replace("name", "NAME"),
    ],
)
def test_a_file_reads_the_same_however_it_is_saved(read, content):
    assert read(content) == [CHEAP]


@pytest.mark.parametrize(
    "content",
    [
        "memory: no\nconfigurations:\n  a:\n  b: {memory: yes, max_iterations: 2}",
        "configurations:\n- &a {name: a, memory: no}\n- {<<: *a, name: b, memory: on,"
        " max_iterations: 2}",
        "- {name: a, memory: no}\n- {name: b, max_iterations: 2}",
        "name: a\nmemory: no\n---\nname: b\nmax_iterations: 2",
    ],
)
def test_a_file_may_hold_several(read, content):
    assert read(content) == [
        Configuration("a", switched_off=frozenset({"memory"})),
        Configuration("b", max_iterations=2),
    ]


@pytest.mark.parametrize("saved", ["models:\n\xa0\xa0coder:\xa0a", "models:\t\n\t\n  coder: a\t\n"])
def test_white_space_that_came_with_a_paste_changes_nothing(read, saved):
    assert read(saved) == read("models: {coder: a}")


def test_one_coders_model_wins_over_both_and_the_file_lends_its_name(read):
    assert read("models: {coder_2: b, coder: a}") == [
        Configuration("trial", {"coder_1": "a", "coder_2": "b"})
    ]


@pytest.mark.parametrize(
    ("content", "sentence"),
    [
        ("model: a\npeer_reveiw: no", "line 2: 'peer_reveiw' .* did you mean 'peer_review'"),
        ("models:\n  judge: a", "line 2: 'judge' is not known here: use one of coder"),
        ("memory: maybe", "line 1: write 'memory: true' or 'memory: false'"),
        ("memory: no\nMemory: yes", "line 2: 'Memory' is set twice"),
        ("route: fast", "line 1: write 'route: full' or 'route: quick'"),
        ("model:", "line 1: write the model as one line"),
        ("max_iterations: 0", "line 1: .* from 1 to 100"),
        ("- model: a\n- model: b", "line 2: 'trial' is taken"),
        ("model: a\n  memory: no", "line 2: This is not valid YAML"),
        ("&a {<<: *a}", "merge themselves"),
        ("# Nothing", "holds no configuration"),
        (b"name: caf\xe9", "UTF-8"),
        pytest.param("#" * 100_001, "is over 100,000 bytes", id="large"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_its_fix(read, content, sentence):
    with pytest.raises(Refusal, match=sentence):
        read(content)


_PIECES = [*"\n\n\n :-[]{},", "  ", ": ", "&a ", "*a", "<<", "name", "models", "coder", "memory"]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from([*_PIECES, "configurations", "no", "!!set "])).map("".join))
def test_any_text_is_read_or_refused(read, text):
    try:
        assert all(configuration.name for configuration in read(text))
    except Refusal as refusal:
        assert "trial.yaml" in str(refusal)


def test_an_agent_is_named_for_both_coders_or_for_one(read):
    both, mixed = read(
        "agent: codex\nconfigurations:\n  both:\n  mixed: {agents: {coder_2: builtin}}"
    )
    assert both.agents == {"coder_1": "codex", "coder_2": "codex"}
    assert mixed.agents == {"coder_1": "codex", "coder_2": "builtin"}
    with pytest.raises(Refusal, match="line 2: There is no agent 'cluade': choose builtin"):
        read("name: a\nagent: cluade")
