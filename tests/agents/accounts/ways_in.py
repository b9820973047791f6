import re

from django.db import connection
from django.test import Client

from agents.accounts.actions.tokens import issue_token
from agents.models import AuditRecord
from tests.support.server import PASSWORD


def sign_in(name, password=PASSWORD, client=None, path="/login/", **request):
    return (client or Client()).post(path, {"username": name, "password": password}, **request)


def is_signed_in(client):
    return client.get("/account/").status_code == 200


def bearer(secret):
    return Client(enforce_csrf_checks=True, headers={"Authorization": f"Bearer {secret}"})


def api_of(user, **options):
    return bearer(issue_token(user, by=user, **options)[1])


def call(client, method, route, **body):
    return getattr(client, method)(f"/api/v1/{route}", body, content_type="application/json")


def link_in(text):
    """Its path. Only a link to the public address is found."""
    return re.search(r"https://daedalus\.example(/[^\s<]+)", text)[1]


def audited():
    return list(AuditRecord.objects.values_list("username", "action"))


def whole_database():
    with connection.cursor() as cursor:
        tables = connection.introspection.table_names()
        return repr([cursor.execute(f'SELECT * FROM "{name}"').fetchall() for name in tables])
