"""Putting one notification into words, and handing it to a mail server or a webhook."""

import asyncio
import json
import smtplib
import socket
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import httpx
from django.contrib.auth.models import User
from django.core.mail import EmailMessage

from agents.features.notifications.actions import why_no_email
from agents.features.notifications.models import Delivery, Need, Wait
from agents.features.notifications.webhooks import inert, signature, why_not_reach
from agents.known_secrets import without_secrets
from agents.queries.deciding import why_nobody_can_approve
from agents.queries.links import page_url
from agents.queries.status import pending_approval, waiting_changes
from agents.text.cleaning import headline

WEBHOOK_SECONDS = 10.0

_ASKS = {Need.APPROVAL: "needs approval", Need.QUESTION: "needs an answer", Need.FAILURE: "failed"}
_WORTH_ANOTHER_TRY = (408, 425, 429)


class NotSent(Exception):
    """A failed delivery. Its message is shown to users, so it holds no address or reply."""

    def __init__(self, sentence: str, *, for_good: bool = False, retry_after: int = 0) -> None:
        super().__init__(sentence)
        self.for_good = for_good
        self.retry_after = retry_after


@dataclass(frozen=True)
class _Message:
    heading: str
    lines: list[str]
    url: str
    facts: dict[str, Any]


def send(delivery: Delivery) -> None:
    channel = delivery.channel
    message = _message(delivery.wait) if delivery.wait else _test_message()
    if channel.user and channel.kind == channel.Kind.EMAIL:
        _mail(channel.user, message)
    else:
        _post(delivery, message)


def _message(wait: Wait) -> _Message:
    task = wait.task
    approval = pending_approval(task) if wait.need == Need.APPROVAL else None
    detail = task.error or task.question
    if approval:
        detail = f"{approval.get_type_display()}: {approval.title}"
    if approval and task.cursor.is_at_rest and (count := len(waiting_changes(task))) > 1:
        detail = f"All {count} changes are ready. The first: {approval.title}"
    lines = [task.text, detail, f"In {task.repository.name}, for {task.submitter.username}"]
    if approval and (stuck := why_nobody_can_approve(approval)):
        lines.append(stuck)
    return _Message(
        f"Task #{task.pk} {_ASKS[Need(wait.need)]}",
        [headline(without_secrets(line), 200) for line in lines],
        page_url("task", task.pk),
        {
            "type": wait.need,
            "task_id": task.pk,
            "repository_id": task.repository_id,
            "approval_id": approval.pk if approval else None,
        },
    )


def _test_message() -> _Message:
    lines = ["Notifications from Daedalus arrive here."]
    return _Message("Test message", lines, _preferences_url(), {"type": "test"})


def _preferences_url() -> str:
    return page_url("notifications")


def _mail(user: User, message: _Message) -> None:
    if sentence := why_no_email(user):
        raise NotSent(sentence, for_good=True)
    footer = f"-- \nChoose what you are told: {_preferences_url()}"
    try:
        EmailMessage(
            f"[Daedalus] {message.heading}: {message.lines[0]}",
            "\n".join([f"{message.heading}: {message.url}", "", *message.lines, "", footer]),
            to=[user.email],
            headers={"Auto-Submitted": "auto-generated"},
        ).send()
    except smtplib.SMTPRecipientsRefused as error:
        for_good = all(code >= 500 for code, _ in error.recipients.values())
        raise NotSent("The mail server refused your address.", for_good=for_good) from error
    except smtplib.SMTPResponseException as error:
        raise NotSent(
            f"The mail server answered {error.smtp_code}: an admin can check EMAIL_URL."
        ) from error
    except OSError as error:
        raise NotSent("The mail server cannot be reached: an admin can check EMAIL_URL.") from error


def _post(delivery: Delivery, message: _Message) -> None:
    channel = delivery.channel
    if not (unsealed := channel.unseal()):
        raise NotSent("The server's secret key has changed: add the webhook anew.", for_good=True)
    url, secret = unsealed
    text = "\n".join([f"<{message.url}|{message.heading}>", *map(inert, message.lines)])
    event = {"id": delivery.pk, "url": message.url, **message.facts}
    body = json.dumps({"text": text, "unfurl_links": False, "event": event}).encode()
    now = int(time.time())
    headers = {
        "Content-Type": "application/json",
        "User-Agent": "Daedalus",
        "X-Daedalus-Timestamp": str(now),
        "X-Daedalus-Signature": signature(secret, now, body),
    }
    try:
        reply = asyncio.run(_exchange(httpx.URL(url), headers, body, channel.may_be_private))
    except TimeoutError as error:
        raise NotSent(f"It did not answer within {WEBHOOK_SECONDS:g} seconds.") from error
    except (socket.gaierror, UnicodeError, httpx.InvalidURL) as error:
        raise NotSent("Its host name is not known: check the address.") from error
    except (httpx.TransportError, OSError) as error:
        raise NotSent("It cannot be reached, or its certificate is not trusted.") from error
    _require_success(reply)


async def _exchange(
    url: httpx.URL, headers: dict[str, str], body: bytes, may_be_private: bool
) -> httpx.Response:
    """Post through a bare transport, which follows no redirect, uses no proxy and logs no URL."""
    async with asyncio.timeout(WEBHOOK_SECONDS), httpx.AsyncHTTPTransport() as transport:
        name = url.raw_host.decode()
        found = await asyncio.get_running_loop().getaddrinfo(name, None, type=socket.SOCK_STREAM)
        ips = list(dict.fromkeys(str(each[4][0]) for each in found))
        for ip in ips:
            if sentence := why_not_reach(ip, may_be_private=may_be_private):
                raise NotSent(sentence, for_good=True)

        # Connect to the IP address that was checked: a second DNS lookup could give another.
        async def post_to(ip: str) -> httpx.Response:
            request = httpx.Request(
                "POST",
                url.copy_with(host=ip),
                headers={**headers, "Host": url.netloc.decode()},
                content=body,
                extensions={"sni_hostname": name, "timeout": {"connect": WEBHOOK_SECONDS / 3}},
            )
            reply = await transport.handle_async_request(request)
            await reply.aclose()  # The body is not read, since it could be of any size.
            return reply

        for ip in ips[:-1]:
            with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                return await post_to(ip)
        return await post_to(ips[-1])


def _require_success(reply: httpx.Response) -> None:
    status = reply.status_code
    if reply.is_success:
        return
    if status < 400:
        raise NotSent("It redirects, which is not followed: add the final address.", for_good=True)
    if status < 500 and status not in _WORTH_ANOTHER_TRY:
        raise NotSent(f"It answered {status}: check that the webhook still exists.", for_good=True)
    asked = reply.headers.get("Retry-After", "")[:9]
    raise NotSent(f"It answered {status}.", retry_after=int(asked) if asked.isdecimal() else 0)
