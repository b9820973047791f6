"""The API's part of the settings."""

APPS = ["rest_framework", "django_filters", "drf_spectacular", "drf_spectacular_sidecar"]
MIDDLEWARE = ["agents.api.limits.Limits"]

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "agents.api.authentication.TokenAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PAGINATION_CLASS": "agents.api.paging.Pages",
    "PAGE_SIZE": 100,
    "DEFAULT_THROTTLE_CLASSES": ["agents.api.limits.RequestRate"],
    # Three scripts that each poll 20 times a second would just reach it.
    "DEFAULT_THROTTLE_RATES": {"caller": "3600/minute"},
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "agents.api.errors.handle_exception",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Daedalus API",
    "DESCRIPTION": "Send JSON with `Authorization: Token T`, or use a browser session. "
    "What you may not see answers 404.",
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": "/api(/v1)?",
    "COMPONENT_SPLIT_REQUEST": True,
    "PARSER_WHITELIST": ["rest_framework.parsers.JSONParser"],
    "ENUM_GENERATE_CHOICE_DESCRIPTION": False,
    # In place of the hook that names enums, whose names collide: `state`, `kind`, `type`.
    "POSTPROCESSING_HOOKS": ["agents.api.schema.describe_errors"],
}
