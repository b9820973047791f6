"""A forge's Git LFS endpoint: the batch API, with basic transfers and their verification."""

import hashlib
import json
import re
from collections import defaultdict

_MEDIA_TYPE = "application/vnd.git-lfs+json"


class LfsService:
    """`objects` has each repository's contents by oid. Set `is_full` to refuse uploads."""

    def __init__(self, url):
        self.url = url
        self.objects = defaultdict(dict)
        self.is_full = False

    def answer(self, handler, body, has_token):
        """The status, headers and content of the reply."""
        repository, _, route = handler.path[1:].partition("/info/lfs/")
        held = self.objects[repository.removesuffix(".git")]
        if not has_token:
            return _json(401, message="Credentials needed", headers={"LFS-Authenticate": "Basic"})
        if handler.command == "POST" and route in ("objects/batch", "verify"):
            if any(_MEDIA_TYPE not in handler.headers[name] for name in ("Accept", "Content-Type")):
                return _json(406, message=f"Use {_MEDIA_TYPE}")
            asked = json.loads(body)
            if route == "verify":
                return _json(200 if len(held.get(asked["oid"], "")) == asked["size"] else 404)
            return self._batch(asked, held, f"{self.url}/{repository}/info/lfs")
        oid = route.removeprefix("objects/")
        if handler.command == "PUT":
            if hashlib.sha256(body).hexdigest() != oid:
                return _json(422, message="The content does not match its oid")
            held[oid] = body
            return 200, {}, b""
        return (200, {}, held[oid]) if oid in held else _json(404, message="Not found")

    def _batch(self, asked, held, endpoint):
        operation = asked.get("operation")
        if operation not in ("download", "upload") or "basic" not in asked.get(
            "transfers", "basic"
        ):
            return _json(422, message="Unknown operation or transfer")
        if operation == "upload" and self.is_full:
            return _json(507, message="The storage is full")
        objects = [{"oid": each["oid"], "size": each["size"]} for each in asked["objects"]]
        for each in objects:
            oid, link = each["oid"], {"href": f"{endpoint}/objects/{each['oid']}"}
            is_valid = re.fullmatch("[0-9a-f]{64}", oid) and each["size"] >= 0
            if not is_valid or (oid in held and len(held[oid]) != each["size"]):
                each["error"] = {"code": 422, "message": "Invalid object"}
            elif operation == "upload":
                if oid not in held:
                    each["actions"] = {"upload": link, "verify": {"href": f"{endpoint}/verify"}}
            elif oid in held:
                each["actions"] = {"download": link}
            else:
                each["error"] = {"code": 404, "message": "Object does not exist"}
        return _json(200, transfer="basic", objects=objects)


def _json(status, headers=None, **content):
    return status, {"Content-Type": _MEDIA_TYPE, **(headers or {})}, json.dumps(content).encode()
