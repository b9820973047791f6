import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from agents.engine.messaging import wake
from agents.engine.messaging.redis_link import link
from daedalus_site.env import BadSetting
from daedalus_site.services import redis_prefix, redis_url
from tests.support.on_redis import stopped
from tests.support.waiting import wait_until


def heard_until(listener, subject):
    heard = set()
    wait_until(lambda: heard.update(listener.wait(1)) or subject in heard, subject, every=0)
    return heard


def test_every_listener_of_a_topic_hears_it_and_no_other(either):
    assert not wake.anyone_listens("one")
    with closing(wake.Listener("one")) as first, closing(wake.Listener("one")) as second:
        wait_until(lambda: wake.anyone_listens("one"), "a listener")
        wake.wake("other", 6)
        wake.wake("one", 7)

        assert [heard_until(each, 7) & {6, 7} for each in (first, second)] == [{7}, {7}]


def test_many_threads_and_a_forked_child_send_over_few_connections(redis):
    with closing(wake.Listener("one")) as listener, ThreadPoolExecutor(50) as threads:
        list(threads.map(lambda subject: wake.wake("one", subject), range(1, 500)))
        connections = link().ask(lambda client: client.info())["total_connections_received"]
        if (child := os.fork()) == 0:
            try:
                wake.wake("one", 500)
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        wake.wake("one", 501)

        assert heard_until(listener, 501) >= set(range(1, 502))
        assert connections < 10


def test_a_listener_is_told_that_it_may_have_missed_some_and_then_hears_again(redis):
    with closing(wake.Listener("one")) as listener:
        with stopped(redis):
            heard_until(listener, wake.ANYTHING)
            assert not wake.anyone_listens("one")
        wait_until(lambda: wake.anyone_listens("one"), "the listener to be back")
        wake.wake("one", 7)
        heard_until(listener, 7)


def test_installations_on_one_redis_do_not_hear_each_other(redis, settings):
    ours = settings.REDIS_PREFIX
    with closing(wake.Listener("one")):
        settings.REDIS_PREFIX = redis_prefix(redis.url, "another key", {"NAME": "daedalus"})
        assert not wake.anyone_listens("one")
        settings.REDIS_PREFIX = ours
        assert wake.anyone_listens("one")


def test_the_prefix_tells_installations_apart_but_not_their_hosts():
    def prefix(url="redis://here", key="key", name="daedalus"):
        return redis_prefix(url, key, {"NAME": name})

    assert prefix() == prefix("rediss://:password@there:1/0") == prefix("unix:///run/redis.sock")
    assert prefix("redis://here/1") == prefix("unix:///run/redis.sock?db=1")
    assert len({prefix(), prefix("redis://here/1"), prefix(key="other"), prefix(name="copy")}) == 4


@pytest.mark.parametrize("option", ["db=one", "timeout=1", "ssl_ca_certs=/ca.pem"])
def test_an_option_that_the_client_would_trip_over_is_refused_at_the_start(option):
    with pytest.raises(BadSetting, match="takes only db, username, password"):
        redis_url({"DAEDALUS_REDIS_URL": f"redis://here?{option}"})
    assert redis_url({"DAEDALUS_REDIS_URL": "rediss://here?db=1&ssl_ca_certs=/ca.pem"})
