"""The ways in which providers are shown a key."""

import functools
import json
import re
from urllib.parse import parse_qs, urlsplit

AWS_KEY_ID = "STANDINACCESSKEYID00"
_SIGNED = re.compile(
    r"Credential=(\w+)/\d+/([\w-]+)/([\w-]+)/.*SignedHeaders=(.*), Signature=(\w+)"
)


def shown_key(target, headers, data, right_key):
    """A request that is rightly signed for AWS counts as showing its secret key."""
    authorization = headers.get("authorization", "")
    if signed := _SIGNED.search(authorization):
        return right_key if _is_signed_with(right_key, signed, target, headers, data) else "wrong"
    named = (headers.get(name) for name in ("x-api-key", "api-key", "x-goog-api-key"))
    in_query = parse_qs(urlsplit(target).query).get("key", [])
    return next(filter(None, [*named, *in_query]), authorization.removeprefix("Bearer "))


def _is_signed_with(secret, signed, target, headers, data):
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    key_id, region, service, names, signature = signed.groups()
    covered = {name: headers[name] for name in names.split(";")}
    request = AWSRequest("POST", f"http://{headers['host']}{target}", covered, data)
    request.context["timestamp"] = headers["x-amz-date"]
    signer = SigV4Auth(Credentials(key_id, secret), service, region)
    text = signer.string_to_sign(request, signer.canonical_request(request))
    return key_id == AWS_KEY_ID and signer.signature(text, request) == signature


@functools.cache
def _private_key():
    from cryptography.hazmat.primitives import serialization as forms
    from cryptography.hazmat.primitives.asymmetric import rsa

    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    return key.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption())


def service_account(token_url):
    """A Google key file whose tokens come from `token_url`."""
    account = {"type": "service_account", "project_id": "shop", "token_uri": token_url}
    login = {"client_email": "daedalus@shop.invalid", "private_key": _private_key().decode()}
    return json.dumps(account | login)
