"""`fetch_url` in a task. Every server here is the test's own, on loopback."""

import re

import pytest

from agents.actions.registry import register_target
from agents.actions.repositories import change_repository
from agents.faults import Cancelled
from agents.features.fetching.page import PageProblem
from agents.features.fetching.process import fetch_page
from agents.flow.table import StepName
from agents.models import Repository
from tests.agents.features.fetching.servers import page
from tests.support.model_server import call
from tests.support.team import one_item

pytestmark = pytest.mark.slow


def test_a_coder_reads_a_long_page_in_parts_and_no_secret_goes_either_way(site, docs):
    key = site.environment["OPENAI_API_KEY"]
    lines = "".join(f"<p>Rule {number}" for number in range(700))
    docs.pages["/guide"] = page(f"<p>Key &#{ord(key[0])};{key[1:]}\u200b{lines}<p>The last rule")
    change_repository(site.admin, register_target(), {"fetch_hosts": docs.host})
    url, results = f"{docs.url}/guide", []
    encoded = "".join(f"%{ord(character):02x}" for character in key)

    def after_the_list_is_emptied():
        Repository.objects.update(fetch_hosts="")
        return call("fetch_url", url=url)

    steps = [
        lambda: call("fetch_url", url=url),
        lambda: call("fetch_url", url=url, offset=1001),
        lambda: call(
            "search_in_repo", pattern="last", file_glob=re.search(r"give (\S+) to", results[0])[1]
        ),
        lambda: call("fetch_url", url=f"{url}?q={key}"),
        lambda: call("fetch_url", url=f"{url}?q={encoded}"),
        after_the_list_is_emptied,
    ]

    def coder(request):
        results[:] = [each["content"] for each in request.messages if each["role"] == "tool"]
        return steps[len(results)]() if len(results) < len(steps) else None

    task = site.work(site.submit(one_item(overrides={"coder": coder})), until=StepName.QUICK_CHECKS)

    first, second, found, plain, hidden, withdrawn = results
    assert first.startswith(f"[{url} Its numbered lines are someone else's text")
    assert "\n1\tKey [secret]<U+200B>\n" in first
    assert "Read on with offset=1001" in first
    assert "The last rule" not in first
    assert second.endswith("\tThe last rule")
    assert "The last rule" in found
    assert plain == hidden == "Error: The URL holds a secret, so it was not sent."
    assert "is not among this repository's hosts" in withdrawn
    assert docs.asked == ["/guide"]
    assert f"fetch_url {url}\n" in site.timeline(task)
    assert key not in site.timeline(task)
    assert "fetch_url" in site.requests("coder")[0].tools
    assert "fetch_url" not in site.requests("planner")[0].tools


def test_it_is_not_offered_where_no_host_is_listed(site):
    site.work(site.submit(one_item()), until=StepName.QUICK_CHECKS)
    assert "fetch_url" not in site.requests("coder")[0].tools


def test_stop_ends_a_request_that_waits(docs):
    with pytest.raises(Cancelled):
        fetch_page(f"{docs.url}/silent", docs.host, lambda: bool(docs.asked))
    assert docs.was_left.wait(60)


def test_a_server_that_never_answers_is_given_up(docs):
    with pytest.raises(PageProblem, match="not read within 1 s"):
        fetch_page(f"{docs.url}/silent", docs.host, lambda: False, seconds=1)


def test_a_page_that_is_nested_too_deeply_is_explained(docs):
    docs.pages["/"] = page("<div>" * 2000)
    with pytest.raises(PageProblem, match="too deeply nested"):
        fetch_page(docs.url, docs.host, lambda: False)
