"""Everything is read from the environment; docs/settings.md describes each variable."""

import gc
import logging
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
from babel.numbers import is_currency
from django.core.exceptions import ImproperlyConfigured

from pin_identity import __version__
from pin_identity.config import workers
from pin_identity.config.addresses import (
    as_browsers_send,
    ascii_host,
    database_settings,
    mail_settings,
    origin,
)
from pin_identity.config.environment import Env
from pin_identity.config.kafka_security import security_of

env = Env()

if missing := [n for n in ("SECRET_KEY", "DATABASE_URL", "PIN_PUBLIC_URL") if not env(n, str, "")]:
    raise ImproperlyConfigured(f"Set these environment variables: {', '.join(missing)}.")


def _trimmed(items: list[str]) -> list[str]:
    return [item.strip() for item in items if item.strip()]


# At Python's default of 700 new objects, a large import spends half its time in the cycle
# collector, which walks the same live rows again and again. Do not go much higher: a finished
# request's body waits for the collector, and at 50,000 a flood of large forms holds 900 MB.
gc.set_threshold(5_000)

# The product

PIN_PUBLIC_URL = origin("PIN_PUBLIC_URL", env.str("PIN_PUBLIC_URL"))
PIN_INTERNAL_HOSTS = [
    ascii_host(host.lower()) for host in _trimmed(env.list("PIN_INTERNAL_HOSTS", default=[]))
]
PIN_SITE_NAME = env.str("PIN_SITE_NAME", "").strip() or "PIN"
PIN_LOGO_URL = env.str("PIN_LOGO_URL", "")
PIN_CURRENCY = env.str("PIN_CURRENCY", "").strip().upper() or "RUB"
PIN_DEFAULT_LANGUAGE = env.str("PIN_DEFAULT_LANGUAGE", "").strip().lower() or "ru"
PIN_PHONE_REGION = env.str("PIN_PHONE_REGION", "RU")
PIN_INVITATION_LIFETIME = timedelta(days=env.float("PIN_INVITATION_DAYS", 14))
PIN_CODES_PER_CLIENT = env.int("PIN_CODES_PER_CLIENT", 30)
PIN_REQUESTS_PER_CLIENT = env.int("PIN_REQUESTS_PER_CLIENT", 1200)
if not (_PROXIES := env.str("PIN_TRUSTED_PROXIES", "").strip() or "0").isdecimal():
    raise ImproperlyConfigured("PIN_TRUSTED_PROXIES is how many proxies there are, such as 1.")
PIN_TRUSTED_PROXIES = int(_PROXIES)
PIN_PRIVACY_URL = env.str("PIN_PRIVACY_URL", "")
PIN_ERASURE_WAIT = timedelta(days=env.float("PIN_ERASURE_WAIT_DAYS", 30))
PIN_WEB_THREADS = env.int("PIN_WEB_THREADS", 0)
PIN_LOCK_WAIT_SECONDS = env.float("PIN_LOCK_WAIT_SECONDS", 10)
PIN_REQUEST_SECONDS = env.float("PIN_REQUEST_SECONDS", PIN_LOCK_WAIT_SECONDS + 45)
PIN_AGENCY_SMS_PER_DAY = env.int("PIN_AGENCY_SMS_PER_DAY", 10_000)
PIN_SMS_URL = env.str("PIN_SMS_URL", "")
PIN_SMS_REGIONS = [r.upper() for r in _trimmed(env.list("PIN_SMS_REGIONS", default=[]))]
PIN_SMS_REGIONS = PIN_SMS_REGIONS or [PIN_PHONE_REGION]
PIN_STRANGER_SMS_PER_DAY = env.int("PIN_STRANGER_SMS_PER_DAY", 2000)

if PIN_PUBLIC_URL.startswith("https") and not env("PIN_TRUSTED_PROXIES", str, ""):
    raise ImproperlyConfigured(
        "An https address needs PIN_TRUSTED_PROXIES: the number of your proxies that stand in "
        "front, which is usually 1."
    )
if PIN_PUBLIC_URL.startswith("https") and PIN_SMS_URL == "log":
    raise ImproperlyConfigured(
        "PIN_SMS_URL=log writes sign-in codes to the log, so it is refused with an https address."
    )
if PIN_PRIVACY_URL and not PIN_PRIVACY_URL.startswith(("http://", "https://")):
    raise ImproperlyConfigured("PIN_PRIVACY_URL must start with https:// or http://.")
if PIN_LOGO_URL and not PIN_LOGO_URL.startswith(("http://", "https://", "/")):
    raise ImproperlyConfigured("PIN_LOGO_URL must start with https://, http:// or /.")
if not is_currency(PIN_CURRENCY):
    raise ImproperlyConfigured("PIN_CURRENCY must be a currency's code, such as RUB or KZT.")

EMAIL_URL = env.str("EMAIL_URL", "")
if EMAIL_URL:
    globals().update(mail_settings(EMAIL_URL))
EMAIL_TIMEOUT = 20
DEFAULT_FROM_EMAIL = env.str("DEFAULT_FROM_EMAIL", f"pin@{urlsplit(PIN_PUBLIC_URL).hostname}")

# Other systems

PIN_TOKEN_AUDIENCE = env.str("PIN_TOKEN_AUDIENCE", "pin")
PIN_OPERATOR_SECOND_FACTOR = env.bool("PIN_OPERATOR_SECOND_FACTOR", True)
PIN_OIDC_ISSUER = env.str("PIN_OIDC_ISSUER", "")
PIN_OIDC_AUDIENCE = env.str("PIN_OIDC_AUDIENCE", "")
PIN_OIDC_CLIENT_ID = env.str("PIN_OIDC_CLIENT_ID", "")
PIN_OIDC_CLIENT_SECRET = env.str("PIN_OIDC_CLIENT_SECRET", "")
PIN_OIDC_MFA_VALUES = _trimmed(env.list("PIN_OIDC_MFA_VALUES", default=[]))
PIN_OIDC_ACCEPT_ID_TOKENS = env.bool("PIN_OIDC_ACCEPT_ID_TOKENS", False)
PIN_WEBHOOK_PRIVATE_HOSTS = _trimmed(env.list("PIN_WEBHOOK_PRIVATE_HOSTS", default=[]))
try:
    PIN_PERMISSIONS = msgspec.json.decode(
        env.str("PIN_PERMISSIONS", "").strip() or "{}", type=dict[str, list[str]]
    )
except msgspec.DecodeError as error:
    raise ImproperlyConfigured(
        f'PIN_PERMISSIONS must be JSON like {{"listings.publish": ["agent"]}}: {error}'
    ) from None
PIN_ROUTES = env.str("PIN_ROUTES", "").strip() or "[]"

if PIN_OIDC_ISSUER and not (PIN_OIDC_AUDIENCE and PIN_OIDC_ISSUER.startswith("http")):
    raise ImproperlyConfigured("PIN_OIDC_ISSUER must be a URL, and needs PIN_OIDC_AUDIENCE.")
if PIN_OIDC_CLIENT_ID and not PIN_OIDC_ISSUER:
    raise ImproperlyConfigured("PIN_OIDC_CLIENT_ID needs PIN_OIDC_ISSUER.")

CORS_ALLOWED_ORIGINS = [
    as_browsers_send(origin("PIN_CORS_ORIGINS", url))
    if url.lower().startswith("http")
    else url.rstrip("/")
    for url in _trimmed(env.list("PIN_CORS_ORIGINS", default=[]))
]
CORS_URLS_REGEX = r"^/(api|\.well-known)/"
CORS_ALLOW_HEADERS = ["authorization", "content-type", "idempotency-key", "if-match", "traceparent"]
CORS_EXPOSE_HEADERS = ["ETag", "Idempotent-Replayed", "Retry-After", "X-Trace-Id"]

# Events

PIN_CONSUMERS = workers.consumers(env.str("PIN_CONSUMERS", None))
if unknown := sorted(set(PIN_CONSUMERS) - set(workers.CONTEXTS)):
    raise ImproperlyConfigured(
        f"PIN_CONSUMERS names {unknown}; the choices are {workers.CONTEXTS}."
    )
PIN_OUTBOX_RETENTION = timedelta(days=env.float("PIN_OUTBOX_DAYS", 7))
PIN_RECOVERY_RETENTION = timedelta(days=env.float("PIN_RECOVERY_DAYS", 35))
if not PIN_RECOVERY_RETENTION:
    raise ImproperlyConfigured("PIN_RECOVERY_DAYS must be above zero.")
_STATE_DIR = Path(env.str("PIN_STATE_DIR", "") or ".pin")
PIN_JOURNAL_DIR = Path(env.str("PIN_JOURNAL_DIR", "") or _STATE_DIR / "journal").absolute()
PIN_INBOX_RETENTION = timedelta(days=env.float("PIN_INBOX_DAYS", 30))
PIN_INTEGRITY_INTERVAL = timedelta(minutes=env.float("PIN_INTEGRITY_MINUTES", 15))
PIN_KAFKA_SEND_SECONDS = env.float("PIN_KAFKA_SEND_SECONDS", 5)
PIN_FROZEN_WORKER_SECONDS = env.int("PIN_FROZEN_WORKER_SECONDS", 20)
if min(PIN_KAFKA_SEND_SECONDS, PIN_FROZEN_WORKER_SECONDS) <= 0:
    raise ImproperlyConfigured(
        "PIN_KAFKA_SEND_SECONDS and PIN_FROZEN_WORKER_SECONDS must be above zero."
    )
if PIN_FROZEN_WORKER_SECONDS > 2_147_483:
    raise ImproperlyConfigured(
        "PIN_FROZEN_WORKER_SECONDS must be at most 2147483, which is PostgreSQL's limit."
    )
PIN_LIVENESS_DIR = workers.liveness_folder(env.str("PIN_LIVENESS_DIR", None))

_KAFKA_OPTIONS = [
    "bootstrap.servers",
    "security.protocol",
    "sasl.mechanism",
    "sasl.username",
    "sasl.password",
    "ssl.ca.location",
    "ssl.certificate.location",
    "ssl.key.location",
    "ssl.key.password",
]
KAFKA = {
    option: value
    for option in (_KAFKA_OPTIONS if env.str("KAFKA_BOOTSTRAP_SERVERS", "") else [])
    if (value := env.str("KAFKA_" + option.upper().replace(".", "_"), ""))
}
if KAFKA:
    KAFKA |= security_of(KAFKA)
if KAFKA and PIN_FROZEN_WORKER_SECONDS <= 3 * PIN_KAFKA_SEND_SECONDS:
    raise ImproperlyConfigured(
        f"PIN_FROZEN_WORKER_SECONDS must be more than {3 * PIN_KAFKA_SEND_SECONDS:g}, which is "
        "three times PIN_KAFKA_SEND_SECONDS. Otherwise a publisher that waits for a slow broker is "
        "taken for a frozen one."
    )
KAFKA_REPLICATION_FACTOR = env.int("KAFKA_REPLICATION_FACTOR", 0)
KAFKA_PARTITIONS = env.int("KAFKA_PARTITIONS", 3)
if KAFKA_PARTITIONS < 1:
    raise ImproperlyConfigured("KAFKA_PARTITIONS must be 1 or more.")
KAFKA_GROUP_PREFIX = env.str("KAFKA_GROUP_PREFIX", "")

# Identity's ports

PIN_EXECUTOR_GUARD = env.str("PIN_EXECUTOR_GUARD", "crm")
PIN_EXECUTOR_GUARD_TOKEN = env.str("PIN_EXECUTOR_GUARD_TOKEN", "")
PIN_EXECUTOR_GUARD_SECONDS = env.float("PIN_EXECUTOR_GUARD_SECONDS", 3)
if PIN_EXECUTOR_GUARD == "crm" and "crm" in PIN_CONSUMERS:
    EXECUTOR_GUARD = "consumers.crm.guard.CrmGuard"
elif PIN_EXECUTOR_GUARD == "off":
    EXECUTOR_GUARD = "memberships.ports.guards.NoGuard"
elif PIN_EXECUTOR_GUARD.startswith(("http://", "https://")):
    EXECUTOR_GUARD = "memberships.ports.guards.HttpGuard"
else:
    raise ImproperlyConfigured(
        "Set PIN_EXECUTOR_GUARD to your CRM's URL or to `off`; `crm` needs crm in PIN_CONSUMERS."
    )
_TITLED = "consumers.crm.queries" if "crm" in PIN_CONSUMERS else "consumers.crm.reported"
PROCESS_TITLES, PROCESSES_NAMED = f"{_TITLED}.titles", f"{_TITLED}.named"
CLOSED_DEALS = "consumers.crm.reported.with_own_closed"
CONFIRMING_SYSTEMS = "consumers.receipts.systems"
OUTSIDE_ACCOUNTS = "consumers.systems.register.StoredRegister"
WON_DEALS = "consumers.crm.queries.won_deals"
INVITATION_DELIVERIES = (
    "consumers.notifications.queries.invitation_deliveries"
    if "notifications" in PIN_CONSUMERS
    else None
)

# Django

SECRET_KEY = env.str("SECRET_KEY")
if len(SECRET_KEY) < 50 or len(set(SECRET_KEY)) < 5:
    raise ImproperlyConfigured(
        "SECRET_KEY must be at least 50 random characters; `openssl rand -hex 32` makes one. If "
        "this one has been in use, move it to SECRET_KEY_FALLBACKS."
    )
DEBUG = env.bool("DEBUG", False)
SECRET_KEY_FALLBACKS = _trimmed(env.list("SECRET_KEY_FALLBACKS", default=[]))
_HOST, _LOOPBACK = urlsplit(PIN_PUBLIC_URL).hostname or "", ["localhost", "127.0.0.1"]
_HOSTS = _trimmed(env.list("ALLOWED_HOSTS", default=_LOOPBACK if _HOST in _LOOPBACK else []))
ALLOWED_HOSTS: list[str] = [*map(ascii_host, _HOSTS), _HOST, *PIN_INTERNAL_HOSTS]
CSRF_FAILURE_VIEW = "pin_identity.middleware.failures.stale_form"
CSRF_TRUSTED_ORIGINS = [as_browsers_send(PIN_PUBLIC_URL)]
SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = PIN_PUBLIC_URL.startswith(
    "https"
)
SECURE_SSL_HOST = urlsplit(PIN_PUBLIC_URL).netloc
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if SECURE_SSL_REDIRECT else 0
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https") if PIN_TRUSTED_PROXIES else None
SECURE_REDIRECT_EXEMPT = ["^metrics$", "^api/v1/access/(check|forward)$"]

DATABASES = {
    "default": {
        **database_settings(env.str("DATABASE_URL")),
        "CONN_MAX_AGE": 600,
        "CONN_HEALTH_CHECKS": True,
        "DISABLE_SERVER_SIDE_CURSORS": True,  # They do not survive PgBouncer's transaction mode.
    }
}
DATABASES["default"]["OPTIONS"] = {
    "connect_timeout": 5,
    # A connection whose packets vanish is given up in about ten seconds, and not in many minutes.
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 10_000,
    **({"target_session_attrs": "read-write"} if "," in DATABASES["default"]["HOST"] else {}),
    **DATABASES["default"].get("OPTIONS", {}),
}
if env.bool("PIN_PREPARED_STATEMENTS", False):  # PgBouncer before 1.21 cannot carry them.
    DATABASES["default"]["OPTIONS"] |= {"server_side_binding": True, "prepare_threshold": 2}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "pin_identity",
    "consumers",
    *(f"consumers.{name}" for name in workers.CONTEXTS),  # A context that is off keeps its tables.
    "memberships",
    "outbox",
    "unfold.apps.BasicAppConfig",
    "django.contrib.admin.apps.SimpleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
    "corsheaders",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "pgtrigger",
    "rest_framework",
    "rest_framework_simplejwt.token_blacklist",
]

MIDDLEWARE = [
    "pin_identity.middleware.probes.probes",
    "pin_identity.middleware.logs.trace_requests",
    "pin_identity.middleware.proxies.subrequests",
    "pin_identity.middleware.database.limit_waits",
    "pin_identity.middleware.database.prepare_only_writes",
    "pin_identity.middleware.proxies.SecurityMiddleware",
    "corsheaders.middleware.CorsMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "pin_identity.middleware.readiness.refuse_unless_ready",
    "pin_identity.middleware.anonymous_limits.LimitAnonymousRequests",
    "pin_identity.middleware.failures.ShowRefusals",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
MAX_BODY_BYTES = 8 * 1024 * 1024  # More than any route takes.
ROOT_URLCONF = "pin_identity.urls"
BACKOFFICE_URLCONF = "pin_identity.backoffice"
WSGI_APPLICATION = "pin_identity.wsgi.application"

# The wheel carries the checkout's `templates/` and the managers' guide inside this package.
_HERE = Path(__file__).parent
GUIDE_DIR = _HERE / "docs" if (_HERE / "docs").is_dir() else _HERE.parent / "docs"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [] if (_HERE / "templates").is_dir() else [_HERE.parent / "templates"],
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
WHITENOISE_USE_FINDERS = True  # Served from the installed packages, with no collectstatic step.

LANGUAGE_CODE = "en"
LANGUAGES = [("ru", "Русский"), ("en", "English")]
if PIN_DEFAULT_LANGUAGE not in dict(LANGUAGES):
    raise ImproperlyConfigured("PIN_DEFAULT_LANGUAGE must be ru or en.")
LANGUAGE_COOKIE_AGE = 365 * 24 * 3600
LOCALE_PATHS = [_HERE / "locale"]
FORMAT_MODULE_PATH = "pin_identity.formats"
TIME_ZONE = "UTC"

SESSION_ENGINE = "memberships.auth.sessions"
AUTH_USER_MODEL = "memberships.User"
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "memberships.auth.backends.PasswordBackend",
    "django.contrib.auth.backends.ModelBackend",  # The one that sessions name.
]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "memberships.auth.password_rules.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.NumericPasswordValidator"},
]
PASSWORD_RESET_TIMEOUT = 24 * 3600

_LOG_LEVEL = env.str("PIN_LOG_LEVEL", "").strip().upper() or "INFO"
if _LOG_LEVEL not in logging.getLevelNamesMapping():
    raise ImproperlyConfigured("PIN_LOG_LEVEL must be DEBUG, INFO, WARNING, ERROR or CRITICAL.")
SENTRY_DSN = env.str("SENTRY_DSN", "")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "json": {"()": "pin_identity.log_format.JsonFormatter", "redact": PIN_SMS_URL != "log"}
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": _LOG_LEVEL},
    "loggers": {
        "django": {"handlers": []},
        "django.request": {"level": "ERROR"},
        "axes": {"level": "ERROR"},
        "apprise": {"level": "CRITICAL"},  # Its messages quote the gateway's URL and the text.
    },
}

# Libraries

AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_LOCKOUT_PARAMETERS = ["username"]
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_CLIENT_IP_CALLABLE = "memberships.auth.clients.client_address"
AXES_USERNAME_FORM_FIELD = "username"
AXES_SENSITIVE_PARAMETERS = ["username", "phone", "ip_address"]
AXES_ENABLE_ADMIN = False
SILENCED_SYSTEM_CHECKS = [
    "auth.W004",  # A phone is unique unless it is empty, as an erased account's is.
    "axes.W002",  # `passwords.check_password` answers a lock-out, in place of the middleware.
    "axes.W006",  # A lock-out is per account, so that changing address does not evade it.
    "security.W001",  # Our `SecurityMiddleware` is a subclass of Django's.
    "security.W005",  # HSTS is for this host only: its sub-domains are not ours to bind,
    "security.W021",  # and neither is a place in the browsers' preload list.
]

SIMPLE_JWT = {
    "ACCESS_TOKEN_LIFETIME": timedelta(minutes=env.float("PIN_ACCESS_TOKEN_MINUTES", 60)),
    "REFRESH_TOKEN_LIFETIME": timedelta(days=30),
    "LEEWAY": 60,
}

REST_FRAMEWORK = {
    "DEFAULT_SCHEMA_CLASS": "memberships.api.openapi.RouteSchema",
    "DEFAULT_AUTHENTICATION_CLASSES": ["memberships.auth.authentication.BearerAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["memberships.auth.permissions.Nobody"],
    "UNAUTHENTICATED_USER": None,
}

SPECTACULAR_SETTINGS = {
    "TITLE": "PIN Identity",
    "DESCRIPTION": "Agent memberships in real-estate agencies. Errors are RFC 9457 problems.",
    "VERSION": __version__,
    "COMPONENT_SPLIT_REQUEST": True,
    "CAMELIZE_NAMES": True,
    "PATH_CONVERTER_OVERRIDES": {"id": {"type": "string", "format": "uuid"}},
    "APPEND_COMPONENTS": {"securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}}},
    "POSTPROCESSING_HOOKS": [
        "memberships.api.openapi.close_request_bodies",
        "memberships.api.event_schemas.type_feed",
        "consumers.webhooks.openapi.add_webhooks",
    ],
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_AUTHENTICATION": [],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "validatorUrl": None},
}

UNFOLD = {
    "SITE_TITLE": "PIN",
    "SITE_URL": None,
}
