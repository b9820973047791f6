import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.adapters.context.variables import check_image, parse_mirrors, parse_variables
from agents.adapters.sandbox.package_indexes import find_package_indexes
from agents.models import Repository
from agents.refusals import Refusal


def test_variables_read_as_people_paste_them():
    text = "\ufeff# note\r\n\r\nexport A = 1 # why\r\nB='x # y'\rC=\"a=b\"  \nD=\nE=#fff\nA=1"
    assert parse_variables(text) == {"A": "1", "B": "x # y", "C": "a=b", "D": "", "E": "#fff"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("A=1\njust words", "Line 2 must read like NAME=value"),
        ("1A=x", "Line 1 must read"),
        ("A=1\nA=2", "second value"),
        ("PATH=/opt", "sandbox sets itself"),
        ("A='open", "opens a quote"),
        ("A=a\0b", "U\\+0000"),
        ("A=" + "x" * 30_000, "20,000 characters"),
        ("A=https://user:planted@host/", "credentials"),
        ("A=https://user:plan/ted@host/", "credentials"),
        ("A=https://planted@host/", "credentials"),
        ("A=https://host/?private_token=planted", "credentials"),
    ],
    ids=range(11),
)
def test_bad_variables_are_refused_without_repeating_a_value(text, words):
    with pytest.raises(Refusal, match=words) as refusal:
        parse_variables(text)
    assert "planted" not in str(refusal.value)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text("Aa_1= \t\r\n'\"#\0\ud800:/@"))
def test_any_text_gives_a_refusal_or_variables_that_a_process_can_have(text):
    try:
        variables = parse_variables(text)
    except Refusal:
        return
    assert all(
        name.isidentifier() and b"\0" not in text.encode() for name, text in variables.items()
    )


@pytest.mark.parametrize(
    "line",
    ["apt=https://a", "pip=a.example", "pip=https://a/?x=1", "pip=https://a b", "go=http://["],
)
def test_a_mirror_is_one_plain_address_of_a_known_ecosystem(line):
    with pytest.raises(Refusal, match="Line 1"):
        parse_mirrors(line)


def test_a_mirror_takes_the_place_of_the_operators_indexes(monkeypatch):
    monkeypatch.setenv("PIP_CONFIG_FILE", "/dev/null")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", "https://other.example")
    monkeypatch.setenv("UV_INDEX_URL", "https://other.example")
    variables = find_package_indexes(parse_mirrors("Pip = http://m.example:81/simple")).variables
    assert (
        variables["PIP_INDEX_URL"] == variables["UV_DEFAULT_INDEX"] == "http://m.example:81/simple"
    )
    assert "m.example:81" in variables["PIP_TRUSTED_HOST"]
    assert "https://other.example" not in variables.values()


def test_image_names_are_checked():
    for name in ("", "python:3.12", "Host.example:5000/team/app:V1", "a@sha256:" + "0" * 64):
        check_image(name)
    for name in ("Python", "https://host/app", "user:secret@host/app", "a b", "-x"):
        with pytest.raises(Refusal, match="no image name"):
            check_image(name)


def test_the_admin_page_refuses_a_bad_line_and_saves_a_good_one(admin_client):
    repository = Repository.objects.create(name="calc", path="/calc")
    address = f"/admin/agents/repository/{repository.pk}/change/"
    form = {"name": "calc", "path": "/calc"}
    form |= {"memberships-TOTAL_FORMS": 0, "memberships-INITIAL_FORMS": 0}
    page = admin_client.post(address, form | {"package_mirrors": "pip=https://me:pw@m.example"})
    assert "Line 1 has a URL with credentials" in page.text
    assert admin_client.post(address, form | {"sandbox_variables": "A=1"}).status_code == 302
    assert Repository.objects.get().sandbox_variables == "A=1"
