import pytest

from agents.text.masking import Secrets, secrets_in
from daedalus_site import services
from daedalus_site.env import BadSetting


def database(url, home=None):
    return services.database({"DAEDALUS_DATABASE_URL": url}, home)


@pytest.mark.parametrize("scheme", ["postgres", "postgresql", " PostgreSQL"])
def test_a_url_names_the_server_the_login_and_the_options(scheme):
    read = database(f"{scheme}://app:p%2F%40ss@db:6432/tasks?sslmode=require&connect_timeout=9\r")

    parts = [read[name] for name in ("USER", "PASSWORD", "HOST", "PORT", "NAME")]
    assert parts == ["app", "p/@ss", "db", 6432, "tasks"]
    assert (read["OPTIONS"]["sslmode"], read["OPTIONS"]["connect_timeout"]) == ("require", 9)


def test_a_blank_url_means_sqlite(tmp_path):
    assert database(" ", tmp_path)["NAME"] == tmp_path / "daedalus.sqlite3"


@pytest.mark.parametrize(
    "url",
    [
        "mysql://app:hunter2@db/tasks",
        "sqlite:///hunter2",
        "host=db password=hunter2",
        "postgresql://app:hunter2@db",
        "postgresql://app:hunter2@db:port/tasks",
        "postgresql://app:hunter2@db:70000/tasks",
        "postgresql://app:hunter2@[::1/tasks",
        "postgresql://app:12/hunter2@db/tasks",
        "postgresql://app:12/hunter2#3@db/tasks",
        "postgresql://app:12/hunter2?3@db/tasks",
        "postgresql://app:hunter2 3@db/tasks",
    ],
)
def test_a_bad_url_is_refused_without_being_repeated(url):
    with pytest.raises(BadSetting, match=r"DAEDALUS_DATABASE_URL.*write it as") as refused:
        database(url)

    assert "hunter2" not in str(refused.value)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://app:hunter2@/tasks?host=/run/postgresql",
        "postgresql://app:hunter2@[::1]/tasks",
        "postgresql://db/tasks?user=app&password=hunter2",
        "unix://:hunter2@/run/redis.sock",
    ],
)
def test_the_password_is_masked_in_every_form_of_url(url):
    assert Secrets(secrets_in({"URL": url})).masked("It is hunter2.") == "It is [secret]."
