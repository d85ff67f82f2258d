from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import django_stubs_ext
import environ
from django.utils.csp import CSP

from spotweb.core import environment

django_stubs_ext.monkeypatch()

# What the operator sets

DATA_DIR = environment.data_folder()
SECRET_KEY = environment.text("SPOTWEB_SECRET_KEY") or environment.kept_secret(DATA_DIR / "secret-key")
CONFIGURED_BASE_URL = environment.origin("SPOTWEB_BASE_URL")
BASE_URL = CONFIGURED_BASE_URL or "http://127.0.0.1:8000"
DATABASE_URL = environment.url("SPOTWEB_DATABASE_URL", ["postgres", "postgresql", "sqlite"])
BROKER_URL = environment.url("SPOTWEB_BROKER_URL", ["redis", "rediss"])
EMAIL_URL = environment.url("SPOTWEB_EMAIL_URL", ["smtp", "smtp+tls", "smtp+ssl"])
DEFAULT_FROM_EMAIL = environment.sender("SPOTWEB_EMAIL_FROM", str(urlsplit(BASE_URL).hostname))
WEBHOOK_ALLOWED_NETWORKS = environment.networks("SPOTWEB_WEBHOOK_ALLOWED_NETWORKS")
CURRENCY = environment.text("SPOTWEB_CURRENCY", "EUR")
HTTPS = BASE_URL.startswith("https://")
# spotweb does not speak TLS itself, so an https address means that a proxy stands in front.
ALLAUTH_TRUSTED_PROXY_COUNT = environment.number("SPOTWEB_PROXY_COUNT", int(HTTPS))
LOG_FORMAT = environment.choice("SPOTWEB_LOG_FORMAT", ["text", "json"])

# Application

_PACKAGE = Path(__file__).parent
ASSETS = _PACKAGE / "_assets" if (_PACKAGE / "_assets").is_dir() else _PACKAGE.parent

INSTALLED_APPS = [
    "spotweb.runtime",
    "spotweb.web",
    "spotweb.api",
    "spotweb.support",
    "spotweb.compat",
    "spotweb.ui",
    "spotweb.groups",
    "spotweb.notify",
    "spotweb.webhooks",
    "spotweb.reclaim",
    "spotweb.servers",
    "spotweb.fleet",
    "spotweb.metering",
    "spotweb.events",
    "spotweb.accounts",
    "spotweb.core",
    "django.contrib.admin.apps.SimpleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "django_filters",
    "django_htmx",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "rest_framework",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.middleware.csp.ContentSecurityPolicyMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "spotweb.web.middleware.ViewerMiddleware",
]
ROOT_URLCONF = "spotweb.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS / "static"]
WHITENOISE_USE_FINDERS = True

TIME_ZONE = "UTC"
LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("it", "Italiano")]
LOCALE_PATHS = [_PACKAGE / "locale"]

# Storage

_database: dict[str, Any] = (
    environ.Env.db_url_config(DATABASE_URL)
    if DATABASE_URL
    else {"ENGINE": "django.db.backends.sqlite3", "NAME": DATA_DIR / "spotweb.sqlite3"}
)
if "sqlite" in _database["ENGINE"]:
    _database["CONN_MAX_AGE"] = None
    _database["OPTIONS"] = {"transaction_mode": "IMMEDIATE", "timeout": 30, "init_command": "PRAGMA journal_mode=WAL"}
else:
    _database["ENGINE"] = "spotweb.core.postgres"
    _database["OPTIONS"] = {
        "pool": {"min_size": 1, "max_size": 8, "max_idle": 30, "timeout": 10, "reconnect_timeout": 0.25},
        "connect_timeout": 5,
        "target_session_attrs": "read-write",  # after a failover, a standby would go on giving old answers
        # A server that vanishes without a word, as in a failover, is given up after 10 s instead of 2 hours.
        "keepalives_idle": 4,
        "keepalives_interval": 2,
        "tcp_user_timeout": 10_000,
        # A process that freezes inside a transaction must not keep the writer's lock. The rest suits short
        # queries on indexes that fit in memory.
        "options": "-c idle_in_transaction_session_timeout=15s"
        " -c jit=off -c max_parallel_workers_per_gather=0 -c random_page_cost=1.1",
        **_database.get("OPTIONS", {}),
    }
DATABASES = {"default": _database}
CACHES = {
    # Sign-in rate limits must hold across processes.
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "core_cache",
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    },
    "local": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"},
}

# Mail goes into the outbox, and a worker hands it to the transport.

KEPT_MAIL_DIR = None if EMAIL_URL else DATA_DIR / "mail"
MAILERS: dict[str, dict[str, Any]] = {
    "default": {"BACKEND": "spotweb.notify.backend.OutboxBackend"},
    "transport": {
        "BACKEND": "spotweb.notify.kept.KeptMailBackend",
        "OPTIONS": {"file_path": KEPT_MAIL_DIR},
    },
}
if EMAIL_URL:
    _smtp = environ.Env.email_url_config(EMAIL_URL)
    MAILERS["transport"] = {
        "OPTIONS": {
            "host": _smtp["EMAIL_HOST"],
            "port": _smtp["EMAIL_PORT"],
            "username": _smtp["EMAIL_HOST_USER"],
            "password": _smtp["EMAIL_HOST_PASSWORD"],
            "use_tls": _smtp.get("EMAIL_USE_TLS", False),
            "use_ssl": _smtp.get("EMAIL_USE_SSL", False),
            "timeout": 15,
        }
    }

# Security

ALLOWED_HOSTS = [str(urlsplit(BASE_URL).hostname), "127.0.0.1", "localhost", "[::1]"]
CSRF_TRUSTED_ORIGINS = [CONFIGURED_BASE_URL] if CONFIGURED_BASE_URL else []
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = HTTPS
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if HTTPS else 0
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = HTTPS
DATA_UPLOAD_MAX_MEMORY_SIZE = 1024 * 1024
DATA_UPLOAD_MAX_NUMBER_FIELDS = 2000
SECURE_CSP = {
    "default-src": [CSP.SELF],
    "img-src": [CSP.SELF, "data:"],
    "base-uri": [CSP.NONE],
    "object-src": [CSP.NONE],
    "form-action": [CSP.SELF],
    "frame-ancestors": [CSP.NONE],
}

# Sign-in

SESSION_ENGINE = "spotweb.accounts.sessions"
AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "/"
ACCOUNT_ADAPTER = "spotweb.accounts.adapters.AccountAdapter"
ACCOUNT_LOGIN_METHODS = {"email"}
ACCOUNT_SIGNUP_FIELDS = ["email*", "password1*", "password2*"]
ACCOUNT_USER_MODEL_USERNAME_FIELD = None
ACCOUNT_EMAIL_VERIFICATION = "mandatory"
ACCOUNT_EMAIL_SUBJECT_PREFIX = "[spotweb] "
ACCOUNT_EMAIL_UNKNOWN_ACCOUNTS = False
ACCOUNT_CHANGE_EMAIL = ACCOUNT_REAUTHENTICATION_REQUIRED = ACCOUNT_EMAIL_NOTIFICATIONS = True
# Or nobody with two-factor sign-in could change address. What allauth guards against needs open sign-up.
MFA_ALLOW_UNVERIFIED_EMAIL = True
MFA_ADAPTER = "spotweb.accounts.adapters.MfaAdapter"
MFA_TOTP_ISSUER = "spotweb"

# API

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "spotweb.wire.authentication.TokenAuthentication",
        "spotweb.wire.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["spotweb.wire.authentication.HasAccess"],
    "DEFAULT_PARSER_CLASSES": ["spotweb.wire.json.Parser"],
    "DEFAULT_RENDERER_CLASSES": ["spotweb.wire.json.Renderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "spotweb.wire.json.AlwaysJson",
    "DEFAULT_PAGINATION_CLASS": "spotweb.wire.pagination.Cursor",
    "DEFAULT_FILTER_BACKENDS": ["django_filters.rest_framework.DjangoFilterBackend"],
    "DEFAULT_SCHEMA_CLASS": "spotweb.api.schema.Schema",
    "DEFAULT_METADATA_CLASS": None,
    "EXCEPTION_HANDLER": "spotweb.wire.errors.respond",
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "spotweb",
    "DESCRIPTION": "Spot servers with a notice that is never early, never lost, and explained.",
    "VERSION": "2",
    "SCHEMA_PATH_PREFIX": "/api/v2",
    "PREPROCESSING_HOOKS": ["spotweb.api.schema.own_paths"],
    "POSTPROCESSING_HOOKS": [],
    "COMPONENT_SPLIT_REQUEST": True,
    "SERVE_INCLUDE_SCHEMA": False,
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "validatorUrl": None},
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"line": {"()": "spotweb.core.logs.Formatter", "as_json": LOG_FORMAT == "json"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "line"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "spotweb": {"level": "INFO"},
        "django": {"handlers": [], "level": "WARNING"},
        "django.request": {"level": "ERROR"},
        "psycopg.pool": {"level": "ERROR"},  # it warns of each try to reconnect
    },
}
