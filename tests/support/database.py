"""Keeps the database's share of a test's time small."""

from django.db import connection, transaction

# Filled by the migrations and changed by no test, where Django would refill them after each.
_CONSTANT_TABLES = {"auth_permission", "django_content_type"}


def empty_tables(_test_case):
    tables = set(connection.introspection.django_table_names()) - _CONSTANT_TABLES
    with transaction.atomic(), connection.cursor() as cursor:
        for table in tables:
            cursor.execute(f"DELETE FROM {connection.ops.quote_name(table)}")
