import socket
import warnings
from pathlib import Path
from urllib.parse import urlsplit

import django_stubs_ext
from csp.constants import NONE, SELF
from django.http.request import split_domain_port

from daedalus_site import addresses, api_settings, env, log_settings, services

django_stubs_ext.monkeypatch()

_values = env.read_environment()

# --- Daedalus. docs/settings.md describes each. ---

DAEDALUS_HOME = env.home_directory(_values)
DAEDALUS_WORKSPACE_DIR = env.path(_values, "DAEDALUS_WORKSPACE_DIR", DAEDALUS_HOME / "workspaces")
DAEDALUS_REDIS_URL = services.redis_url(_values)
WEB_HOST = _values.get("WEB_HOST", "").strip() or "127.0.0.1"
WEB_PORT = env.number(_values, "WEB_PORT", 8420, most=65535)
DAEDALUS_URL = addresses.public_url(_values)
PUBLIC_URL = DAEDALUS_URL or addresses.local_url(WEB_HOST, WEB_PORT)
TRUSTED_PROXIES = addresses.trusted_proxies(_values)
OIDC_ISSUER = addresses.oidc_issuer(_values)
OIDC_CLIENT_ID = _values.get("OIDC_CLIENT_ID", "").strip()
OIDC_CLIENT_SECRET = _values.get("OIDC_CLIENT_SECRET", "").strip()
OIDC_NAME = _values.get("OIDC_NAME", "").strip() or "single sign-on"
OIDC_DEFAULT_ROLE = env.choice(
    _values, "OIDC_DEFAULT_ROLE", ["none", "viewer", "developer", "maintainer"]
)
MAX_ITERATIONS_PER_ITEM = env.number(_values, "MAX_ITERATIONS_PER_ITEM", 5)
SHELL_TIMEOUT_SECONDS = env.number(_values, "SHELL_TIMEOUT_SECONDS", 120)
TEST_TIMEOUT_SECONDS = env.number(_values, "TEST_TIMEOUT_SECONDS", 1800)
HUNK_CHECK_SECONDS = env.number(_values, "HUNK_CHECK_SECONDS", 900, least=0)
SETUP_TIMEOUT_SECONDS = env.number(_values, "SETUP_TIMEOUT_SECONDS", 1800)
SETUP_ALLOWED_HOSTS = addresses.setup_allowed_hosts(_values)
DRAIN_SECONDS = env.number(_values, "DRAIN_SECONDS", 60)
RETENTION_DAYS = env.number(_values, "RETENTION_DAYS", 30, most=36500)
SANDBOX = env.choice(_values, "SANDBOX", ["auto", "bubblewrap", "docker", "local"])
SANDBOX_IMAGE = _values.get("SANDBOX_IMAGE", "").strip()
SANDBOX_MEMORY_MB = env.number(_values, "SANDBOX_MEMORY_MB", 4096)
SANDBOX_CPUS = env.limit(_values, "SANDBOX_CPUS") or 2.0
SANDBOX_PROCESSES = env.number(_values, "SANDBOX_PROCESSES", 1024)
SANDBOX_DISK_MB = env.number(_values, "SANDBOX_DISK_MB", 20_480)
ALLOW_UNSANDBOXED_REMOTE = env.flag(_values, "ALLOW_UNSANDBOXED_REMOTE")
MAP_TOKENS = env.number(_values, "MAP_TOKENS", 2000, most=50_000)
TASK_MAX_TOKENS = env.budget(_values, "TASK_MAX_TOKENS")
TASK_MAX_COST_USD = env.budget(_values, "TASK_MAX_COST_USD")
USER_DAILY_MAX_TOKENS = env.limit(_values, "USER_DAILY_MAX_TOKENS")
USER_DAILY_MAX_COST_USD = env.limit(_values, "USER_DAILY_MAX_COST_USD")
LOG_LEVEL = env.choice(_values, "LOG_LEVEL", ["INFO", "DEBUG", "WARNING", "ERROR", "CRITICAL"])

# Models, keys, commands and the default target are read when they are needed.
READ_ENVIRONMENT = env.read_environment

# --- Django ---

_package = Path(__file__).resolve().parent
_assets = _package if (_package / "templates").is_dir() else _package.parent

SECRET_KEY = env.secret_key(DAEDALUS_HOME)
DEBUG = False
ALLOWED_HOSTS = [
    "localhost",
    "127.0.0.1",
    "[::1]",
    WEB_HOST,
    socket.gethostname(),
    split_domain_port(urlsplit(PUBLIC_URL).netloc)[0],
    *env.words(_values, "DAEDALUS_ALLOWED_HOSTS"),
]

INSTALLED_APPS = [
    "agents",
    # Each feature is registered by its line here. See docs/architecture.md.
    "agents.features.fabrications",
    "agents.features.fetching",
    "agents.features.forges",
    "agents.features.insights",
    "agents.features.mcp",
    "agents.features.memories",
    "agents.features.notifications",
    "agents.features.telegram",
    "checkpoints",
    "research",
    "daedalus_site.admin_app.AdminWithUrls",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    *api_settings.APPS,
    "django_q",
]

MIDDLEWARE = [
    "daedalus_site.logs.task_id_middleware",
    "daedalus_site.proxies.client_address_middleware",
    "django.middleware.security.SecurityMiddleware",
    *api_settings.MIDDLEWARE,
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "agents.web.drafts.drafts_middleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]

ROOT_URLCONF = "daedalus_site.urls"
ASGI_APPLICATION = "daedalus_site.asgi.application"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "agents.web.context.every_page",
            ],
            "libraries": {"pages": "agents.web.tags"},
        },
    },
]
PROMPTS_DIR = _assets / "templates" / "prompts"

DATABASES = {"default": services.database(_values, DAEDALUS_HOME)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = "login"
LOGIN_REDIRECT_URL = "home"
LOGOUT_REDIRECT_URL = "login"
# Cookies ignore ports, and developers run other Django sites on localhost.
SESSION_COOKIE_NAME = "daedalus_session"
CSRF_COOKIE_NAME = "daedalus_csrf"
CSRF_TRUSTED_ORIGINS = [DAEDALUS_URL] if DAEDALUS_URL else []
PASSWORD_RESET_TIMEOUT = 86400

if DAEDALUS_URL.startswith("https://"):
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_SSL_HOST = urlsplit(DAEDALUS_URL).netloc
    SECURE_REDIRECT_EXEMPT = ["^healthz$"]
    SECURE_HSTS_SECONDS = 365 * 86400
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [SELF],
        "img-src": [SELF, "data:"],
        "object-src": [NONE],
        "base-uri": [NONE],
        "form-action": [SELF],
        "frame-ancestors": [NONE],
    }
}

_mail = addresses.mail_server(_values)
EMAIL_ENABLED = bool(_mail.host)
EMAIL_HOST, EMAIL_PORT = _mail.host, _mail.port
EMAIL_HOST_USER, EMAIL_HOST_PASSWORD = _mail.user, _mail.password
EMAIL_USE_TLS, EMAIL_USE_SSL = _mail.scheme == "smtp+tls", _mail.scheme == "smtps"
EMAIL_TIMEOUT = 10
DEFAULT_FROM_EMAIL = addresses.mail_sender(_values, PUBLIC_URL)

USE_TZ = True
TIME_ZONE = "UTC"

STATIC_URL = "/static/"
STATICFILES_DIRS = [_assets / "static"]
# Served from where they are installed, so there is no collectstatic step.
WHITENOISE_USE_FINDERS = True
warnings.filterwarnings("ignore", "StreamingHttpResponse must consume synchronous iterators")

REST_FRAMEWORK = api_settings.REST_FRAMEWORK
SPECTACULAR_SETTINGS = api_settings.SPECTACULAR_SETTINGS

REDIS_PREFIX = services.redis_prefix(DAEDALUS_REDIS_URL, SECRET_KEY, DATABASES["default"])
CHANNEL_LAYERS = services.channel_layers(DAEDALUS_REDIS_URL, REDIS_PREFIX)

Q_CLUSTER = {
    "name": "daedalus",
    "orm": "default",
    "broker_class": services.broker_class(DAEDALUS_REDIS_URL),
    # Leases decide when a step is lost, so the queue's own limits are set out of reach.
    "timeout": 30 * 86400,
    "retry": 31 * 86400,
    "save_limit": -1,
    "scheduler": False,
    "log_level": "WARNING",
}

LOGGING = log_settings.logging(_values, DAEDALUS_HOME, LOG_LEVEL)
