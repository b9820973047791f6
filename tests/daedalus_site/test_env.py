import pytest

from daedalus_site import env


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DAEDALUS_HOME", str(tmp_path / "home"))
    (tmp_path / "home").mkdir()


def test_the_environment_beats_the_local_file_which_beats_the_one_at_home(tmp_path, monkeypatch):
    (tmp_path / "home/.env").write_text("ONE=home\nTWO=home\nTHREE=home\n")
    (tmp_path / ".env").write_text("ONE=local\nTWO=local\n")
    monkeypatch.setenv("ONE", "environment")

    values = env.read_environment()

    assert [values[name] for name in ("ONE", "TWO", "THREE")] == ["environment", "local", "home"]


@pytest.mark.parametrize(
    "saved",
    [
        b"FIRST=a$b\nSECOND=x y\n",
        b"\xef\xbb\xbfFIRST=a$b\r\nSECOND=x y",
        b"FIRST=a$b\nSECOND=x\xc2\xa0y\n",
        b"FIRST=a$b\rSECOND=x y\r",
        b"\n# a comment\n\n  first = a$b  \nexport Second='x y'\n\n",
        "FIRST=a$b\r\nSECOND=x y\r\n".encode("utf-16"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / ".env").write_bytes(saved)

    values = env.read_environment()

    assert (values["FIRST"], values["SECOND"]) == ("a$b", "x y")


@pytest.mark.parametrize("text", ["many", "0", "-1", "1.5", "70000"])
def test_a_bad_number_is_named_with_its_fix(text):
    with pytest.raises(env.BadSetting, match=r"WEB_PORT is .*from 1 to 65535"):
        env.number({"WEB_PORT": text}, "WEB_PORT", 8420, most=65535)


def test_the_secret_key_is_made_once_and_is_private(tmp_path):
    home = tmp_path / "new"

    assert env.secret_key(home) == env.secret_key(home) != env.secret_key(tmp_path / "other")
    assert [path.stat().st_mode & 0o777 for path in (home, *home.iterdir())] == [0o700, 0o600]


def test_a_line_that_cannot_be_read_is_named_but_not_quoted(tmp_path):
    (tmp_path / ".env").write_text('A=1\n\n\nTEST_COMMAND="./run tests.sh" -q\n')

    with pytest.raises(env.BadSetting, match=r"^Line 4 of .*NAME=value") as refusal:
        env.read_environment()
    assert "tests.sh" not in str(refusal.value)


@pytest.mark.parametrize(("text", "limit"), [("", None), ("2.5", 2.5), (" None", float("inf"))])
def test_a_budget_is_unset_an_amount_or_lifted(text, limit):
    assert env.budget({"LIMIT": text}, "LIMIT") == limit
