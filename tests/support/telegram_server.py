"""A loopback stand-in for Telegram's Bot API, with the limits that its documentation states."""

import email.policy
import html
import itertools
import json
import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote

TOKEN = "7000001:stand-in_token-of-the-test-bot"
_TAGS = {"b", "i", "u", "s", "code", "pre", "blockquote"}


class Refused(Exception):
    def __init__(self, status, description, **parameters):
        self.status = status
        self.body = {"ok": False, "error_code": status, "description": description}
        if parameters:
            self.body["parameters"] = parameters


def error_page(status):
    """As a proxy in front of the Bot API answers."""
    refused = Refused(status, "")
    refused.body = f"<html><h1>{status}</h1></html>"
    return refused


class Answered(Refused):
    """A success with another result than the Bot API's."""

    def __init__(self, result):
        self.status, self.body = 200, {"ok": True, "result": result}


def too_many_requests(seconds):
    return Refused(429, f"Too Many Requests: retry after {seconds}", retry_after=seconds)


@dataclass
class Sent:
    """A message of the bot's, as its reader sees it."""

    chat: int
    id: int
    text: str
    buttons: dict = field(default_factory=dict)  # Data by label.
    file: tuple | None = None
    request: dict = field(default_factory=dict)


def rendered(markup):
    """The text of HTML, which is refused as Telegram would."""
    opened = []
    for closes, name, end in re.findall(r"<(/?)([^<>]*)(>?)", markup):
        if not end or name not in _TAGS or (closes and opened[-1:] != [name]):
            raise Refused(400, f"Bad Request: can't parse entities: unexpected tag {name!r}")
        opened = opened[:-1] if closes else [*opened, name]
    if opened:
        raise Refused(400, "Bad Request: can't parse entities: can't find end tag")
    return html.unescape(re.sub(r"<[^>]*>", "", markup)).strip()


class TelegramServer(ThreadingHTTPServer):
    """`intercept(method, request)` may raise Refused in place of the answer."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.token, self.webhook, self.largest_file = TOKEN, "", 50 * 10**6
        self.sent, self.toasts, self.calls, self.menu = [], [], [], []
        self.updates, self.next_update_id = [], 100
        self.blocked_by = set()
        self.files = {}  # What people have sent, by id.
        self._file_paths = {}
        self.intercept = lambda method, request: None
        self._changed = threading.Condition()
        self._poller = None
        self._chats, self._presses = set(), set()
        self._ids = itertools.count(1)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def environment(self, *allowed):
        return {
            "TELEGRAM_BOT_TOKEN": self.token,
            "TELEGRAM_API_URL": self.url,
            "TELEGRAM_ALLOWED_USER_IDS": ",".join(map(str, allowed)),
        }

    # --- What people do ---

    def write(self, person, text, *, reply_to=None, kind="message", **fields):
        self._chats.add(person)
        self.blocked_by.discard(person)
        message = _message(person, next(self._ids), _person(person), text) | fields
        if reply_to:
            message["reply_to_message"] = self._as_message(reply_to)
        return self._queue({kind: message})

    def send_file(self, person, content, name=None, caption="", **fields):
        """Without a `name`, a photo, which Telegram offers in several sizes."""
        if name:
            fields["document"] = self._stored(content) | {"file_name": name}
        else:
            small = self._stored(b"a thumbnail") | {"width": 90, "height": 60}
            fields["photo"] = [small, self._stored(content) | {"width": 1280, "height": 853}]
        assert len(caption) <= 1024, "Telegram's apps allow no longer caption."
        return self.write(person, "", **fields, **({"caption": caption} if caption else {}))

    def _stored(self, content):
        file_id = f"file{len(self.files)}"
        self.files[file_id] = content
        return {"file_id": file_id, "file_unique_id": f"u{file_id}", "file_size": len(content)}

    def press(self, sent, data):
        """`data` is a label of that message's, or else is sent as it is."""
        query = {
            "id": str(next(self._ids)),
            "from": _person(sent.chat),
            "chat_instance": str(sent.chat),
            "message": self._as_message(sent),
            "data": sent.buttons.get(data, data),
        }
        self._presses.add(query["id"])
        return self._queue({"callback_query": query})

    def sent_to(self, person):
        return [each for each in self.sent if each.chat == person]

    def _queue(self, content):
        with self._changed:
            update = {"update_id": self.next_update_id, **content}
            self.next_update_id += 1
            self.updates.append(update)
            self._changed.notify_all()
        return update

    # --- What the bot calls ---

    def answer(self, path, request):
        token, _, method = path.removeprefix("/bot").partition("/")
        self.calls.append(method)
        if not path.startswith("/bot") or not hasattr(self, f"_{method}"):
            raise Refused(404, "Not Found")
        if token != self.token:
            raise Refused(401, "Unauthorized")
        self.intercept(method, request)
        return getattr(self, f"_{method}")(request)

    def download(self, path):
        """Only what getFile has prepared can be fetched, and only with the bot's token."""
        self.calls.append("download")
        self.intercept("download", {})
        file_id = self._file_paths.get(unquote(path).removeprefix(f"/file/bot{self.token}/"))
        if file_id is None:
            raise Refused(404, "Not Found")
        return self.files[file_id]

    def _getFile(self, request):
        file_id = request["file_id"]
        if file_id not in self.files:
            raise Refused(400, "Bad Request: invalid file_id")
        if (size := len(self.files[file_id])) > 20 * 2**20:
            raise Refused(400, "Bad Request: file is too big")
        self._file_paths[path := f"documents/{file_id}"] = file_id
        ids = {"file_id": file_id, "file_unique_id": f"u{file_id}"}
        return ids | {"file_size": size, "file_path": path}

    def _getMe(self, request=None):
        number = int(self.token.partition(":")[0])
        return {"id": number, "is_bot": True, "first_name": "Daedalus", "username": "stand_in_bot"}

    def _getWebhookInfo(self, request):
        return {"url": self.webhook, "has_custom_certificate": False, "pending_update_count": 0}

    def _setMyCommands(self, request):
        self.menu = [each["command"] for each in json.loads(request["commands"])]
        return True

    def _getUpdates(self, request):
        if self.webhook:
            raise Refused(409, "Conflict: can't use getUpdates method while webhook is active")
        with self._changed:
            offset = int(request.get("offset", 0))
            self.updates = [each for each in self.updates if each["update_id"] >= offset]
            self._poller = request
            self._changed.notify_all()
            seconds = int(request.get("timeout", 0))
            self._changed.wait_for(lambda: self.updates or self._poller is not request, seconds)
            if self._poller is not request:
                raise Refused(409, "Conflict: terminated by other getUpdates request")
            return self.updates[: int(request.get("limit", 100))]

    def _sendMessage(self, request):
        text = _text(request, "text", 4096)
        if not text:
            raise Refused(400, "Bad Request: message text is empty")
        return self._deliver(request, text)

    def _sendDocument(self, request):
        _, content = request["document"]
        if len(content) > self.largest_file:
            raise Refused(413, "Request Entity Too Large")
        if not content:
            raise Refused(400, "Bad Request: file must be non-empty")
        return self._deliver(request, _text(request, "caption", 1024))

    def _editMessageReplyMarkup(self, request):
        wanted = (int(request["chat_id"]), int(request["message_id"]))
        sent = next((each for each in self.sent if (each.chat, each.id) == wanted), None)
        if sent is None:
            raise Refused(400, "Bad Request: message to edit not found")
        if sent.buttons == _buttons(request):
            raise Refused(400, "Bad Request: message is not modified")
        sent.buttons = _buttons(request)
        return self._as_message(sent)

    def _answerCallbackQuery(self, request):
        if request["callback_query_id"] not in self._presses:
            raise Refused(400, "Bad Request: query is too old or query ID is invalid")
        self.toasts.append(_text(request, "text", 200))
        self._presses.remove(request["callback_query_id"])
        return True

    def _deliver(self, request, text):
        chat = int(request["chat_id"])
        if chat in self.blocked_by:
            raise Refused(403, "Forbidden: bot was blocked by the user")
        if chat not in self._chats:
            raise Refused(400, "Bad Request: chat not found")
        sent = Sent(
            chat, next(self._ids), text, _buttons(request), request.get("document"), request
        )
        self.sent.append(sent)
        return self._as_message(sent)

    def _as_message(self, sent):
        message = _message(sent.chat, sent.id, self._getMe(), sent.text)
        if sent.file:
            message["caption"] = message.pop("text")
        return message


def _person(number):
    return {"id": number, "is_bot": False, "first_name": "Person", "username": f"person{number}"}


def _message(chat, number, sender, text):
    place = {"id": chat, "type": "private"}
    message = {"message_id": number, "date": int(time.time()), "chat": place, "from": sender}
    return message | ({"text": text} if text else {})


def _text(request, name, most_units):
    text = request.get(name, "")
    text = rendered(text) if request.get("parse_mode") == "HTML" else text.strip()
    if len(text.encode("utf-16-le")) > 2 * most_units:
        raise Refused(400, f"Bad Request: {name} is too long")
    return text


def _buttons(request):
    rows = json.loads(request.get("reply_markup", "{}")).get("inline_keyboard", [])
    buttons = {button["text"]: button["callback_data"] for row in rows for button in row}
    if not all(1 <= len(data.encode()) <= 64 for data in buttons.values()):
        raise Refused(400, "Bad Request: BUTTON_DATA_INVALID")
    return buttons


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        try:
            status, body = 200, {"ok": True, "result": self.server.answer(self.path, self._form())}
        except Refused as refused:
            status, body = refused.status, refused.body
        self._send(status, body)

    def do_GET(self):
        try:
            self._send(200, self.server.download(self.path))
        except Refused as refused:
            self._send(refused.status, refused.body)

    def _send(self, status, body):
        content = json.dumps(body) if isinstance(body, dict) else body
        content = content.encode() if isinstance(content, str) else content
        with suppress(OSError):  # The bot was killed meanwhile.
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    def _form(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        kind = self.headers.get("Content-Type", "")
        if not kind.startswith("multipart/"):
            return dict(parse_qsl(body.decode()))
        head = f"Content-Type: {kind}\r\n\r\n".encode()
        form = {}
        for part in email.message_from_bytes(head + body, policy=email.policy.HTTP).iter_parts():
            name, content = part.get_filename(), part.get_payload(decode=True)
            key = part.get_param("name", header="Content-Disposition")
            form[key] = (name, content) if name else content.decode()
        return form

    def log_message(self, *arguments):
        pass
