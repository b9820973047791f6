from hypothesis import given, settings
from hypothesis import strategies as st

from agents.text.masking import Secrets
from agents.text.secrets_in_files import count_secrets

VALUES = ["sk-9f8e7d6c5b4a39281706f5e4", "Größe-der-Welt-42", "hunter2"]
SECRETS = Secrets(VALUES)
encodings = st.sampled_from(
    ["utf-8", "utf-7", "utf-16", "utf-16-be", "utf-32", "cp1252", "cp850", "cp500", "gb18030"]
)


@settings(derandomize=True, database=None, deadline=None)
@given(st.sampled_from(VALUES), encodings, st.binary(max_size=9), st.text("ab \n", max_size=9))
def test_a_secret_is_found_in_any_encoding_and_at_any_offset(value, encoding, header, text):
    assert count_secrets(header + f"{text}= {value} {text}".encode(encoding), SECRETS)
    assert not count_secrets(header + f"{text}= {value[:6]} xhunter2".encode(encoding), SECRETS)
