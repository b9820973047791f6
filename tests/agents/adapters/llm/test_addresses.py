"""A prompt goes to the provider that was named, or nowhere."""

import pytest

from tests.agents.adapters.llm.conftest import fault_of


@pytest.mark.parametrize("provider", ["hosted_vllm", "lm_studio", "custom_openai"])
def test_a_server_of_ones_own_is_never_looked_for_at_openai(server, ask, real_addresses, provider):
    name = provider.upper()
    settings = {"DAEDALUS_MODEL": f"{provider}/stand-in", f"{name}_API_KEY": "the-right-key"}
    assert f"set {name}_API_BASE" in str(fault_of(ask, **settings))
    assert (server.requests, server.refusals) == ([], [])
    assert ask(**settings, **{f"{name}_API_BASE": f"{server.url}/v1"}).text == "Hello."
