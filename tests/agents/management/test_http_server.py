import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

# In a process of its own, since importing daphne installs Twisted's reactor.
STORED_BYTES = r"""
import sys
from unittest.mock import Mock
import django
django.setup()
from agents.management.http_server import _BoundedRequest
from daphne.http_protocol import HTTPFactory
from twisted.internet.testing import StringTransport
from twisted.web.http import HTTPChannel

for path in sys.argv[1:]:
    channel = HTTPChannel()
    channel.factory, channel.requestFactory = HTTPFactory(server=Mock()), _BoundedRequest
    channel.makeConnection(StringTransport())
    head = f"POST {path} HTTP/1.1\r\nContent-Type: multipart/form-data; boundary=b\r\n"
    channel.dataReceived(f"{head}Content-Length: 4000001\r\n\r\n".encode() + bytes(4_000_000))
    print(channel.requests[0].content.tell())
"""


def test_only_a_route_that_takes_files_has_a_large_body_stored(settings, pytestconfig):
    with_files = ["/api/task", "/tasks/7/message/?next=/", "/api/v1/t%61sks/"]
    others = ["/login/", "/api/approve", "/nowhere", "/login/?/api/task"]

    command = [sys.executable, "-c", STORED_BYTES, *with_files, *others]
    stored = subprocess.check_output(command, cwd=pytestconfig.rootpath).split()

    cut = settings.DATA_UPLOAD_MAX_MEMORY_SIZE + 1
    assert list(map(int, stored)) == [4_000_000] * len(with_files) + [cut] * len(others)
