"""Parsing of the RUBRICATOR_* variables. Errors include a hint, and never quote a value that may hold a password."""

import ipaddress
import os
import re
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, parse_qsl, urlencode, urlsplit
from zoneinfo import ZoneInfo

import dj_database_url

from rubricator.core.exceptions import UserError

EMBEDDINGS_OFF = "off"
ANY_ORIGIN = "*"
_LOG_LEVELS = ("debug", "info", "warning", "error")
_ESCAPING_HINT = "In a password, write @ as %40, / as %2F, ? as %3F and # as %23."
_DEFAULT_PORTS = {"http": 80, "https": 443}


def read_postgresql_settings() -> dict[str, Any] | None:
    hint = f"Give it as postgres://user:password@host:5432/name, or leave it unset for SQLite. {_ESCAPING_HINT}"
    url = _read_url("DATABASE_URL", ("postgres", "postgresql", "pgsql"), hint)
    if not url:
        return None
    database: dict[str, Any] = dict(
        dj_database_url.parse(_read_variable("DATABASE_URL"), None, 600, conn_health_checks=True)
    )
    # `restore` identifies connections by application_name. Without the timeout, connecting may block for two minutes.
    database["OPTIONS"] = {"application_name": "rubricator", "connect_timeout": 10} | database.get("OPTIONS", {})
    if not database["NAME"] and "service" not in database["OPTIONS"]:
        raise _make_variable_error("DATABASE_URL", "names no database", hint)
    return database


def read_broker_url() -> str:
    hint = f"Give it as redis://host:6379/0 or redis://:password@host:6379/0, or leave it unset. {_ESCAPING_HINT}"
    url = _read_url("BROKER_URL", ("redis", "rediss", "redis+socket"), hint)
    if url and url.scheme != "redis+socket" and not re.fullmatch(r"/?\d*", url.path):
        raise _make_variable_error("BROKER_URL", "does not end in the number of a Redis database", hint)
    return _require_verified_tls(url) if url and url.scheme == "rediss" else _read_variable("BROKER_URL")


def _require_verified_tls(url: SplitResult) -> str:
    """kombu verifies no certificate if `ssl_cert_reqs` is absent or misspelled."""
    options = {"ssl_cert_reqs": "required", "ssl_check_hostname": "true"} | dict(parse_qsl(url.query))
    if options["ssl_cert_reqs"].removeprefix("CERT_").lower() not in ("required", "optional", "none"):
        raise _make_variable_error("BROKER_URL", "has an unknown value of ssl_cert_reqs", "Choose required or none.")
    options["ssl_cert_reqs"] = options["ssl_cert_reqs"].removeprefix("CERT_").lower()
    for name in ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile"):
        if name in options and not (Path(options[name]).is_file() and os.access(options[name], os.R_OK)):
            raise _make_variable_error(
                "BROKER_URL", f"has {name}={options[name]}, which cannot be read", "Give a PEM file’s path."
            )
    return url._replace(query=urlencode(options)).geturl()


def read_public_url() -> str:
    """Return the URL normalized as in a browser's `Origin` header."""
    hint = "Give the address that people type, such as https://labels.example.org."
    url = _read_url("URL", tuple(_DEFAULT_PORTS), hint)
    return _format_origin("URL", url, hint) if url else ""


def read_cors_origins() -> list[str]:
    """Return the normalized origins whose pages may call the API, or [ANY_ORIGIN]."""
    hint = "Give addresses with commas between them, such as https://catalogue.example.org, or * for any."
    values = _read_variable("CORS_ORIGINS").replace(",", " ").split()
    if values == [ANY_ORIGIN]:
        return values
    urls = (_parse_url("CORS_ORIGINS", value, tuple(_DEFAULT_PORTS), hint) for value in values)
    return [_format_origin("CORS_ORIGINS", url, hint) for url in urls]


def _format_origin(name: str, url: SplitResult, hint: str) -> str:
    if not url.hostname or "*" in url.hostname or url.username or url.path.strip("/") or url.query or url.fragment:
        raise _make_variable_error(name, "must be a host and perhaps a port, with no path", hint)
    try:
        host = f"[{url.hostname}]" if ":" in url.hostname else url.hostname.encode("idna").decode()
    except UnicodeError:
        raise _make_variable_error(name, "has no valid host name", hint) from None
    return f"{url.scheme}://{host}" + ("" if url.port in (None, _DEFAULT_PORTS[url.scheme]) else f":{url.port}")


def read_trusted_proxy() -> str:
    value = _read_variable("PROXY")
    try:
        return value if value in ("", "*") else str(ipaddress.ip_address(value))
    except ValueError:
        hint = "Give the proxy’s own address, such as 127.0.0.1, or * if nothing else can reach the site’s port."
        raise _make_variable_error("PROXY", "is not one IP address", hint) from None


def read_time_zone() -> str:
    value = _read_variable("TIME_ZONE")
    try:
        return ZoneInfo(value).key if value else "UTC"
    except KeyError, ValueError, OSError:
        raise _make_variable_error(
            "TIME_ZONE", f"is “{value}”, an unknown zone", "Give a name such as Europe/Berlin."
        ) from None


def read_lease_duration() -> timedelta:
    value = _read_variable("LEASE") or "30"
    with suppress(ValueError):
        if 1 <= float(value) <= 3600:
            return timedelta(seconds=float(value))
    raise _make_variable_error("LEASE", f"is “{value}”", "Give a number of seconds from 1 to 3600, such as 30.")


def read_embeddings_source() -> str:
    """Return "" for the hub, `EMBEDDINGS_OFF`, or the absolute path of a directory, which need not exist yet."""
    value = _read_variable("EMBEDDINGS")
    if value.lower() == EMBEDDINGS_OFF:
        return EMBEDDINGS_OFF
    if value and not Path(value).is_absolute():
        hint = "Give off, or the full path of the models’ directory, or leave it unset to download them."
        raise _make_variable_error("EMBEDDINGS", f"is “{value}”", hint)
    return value


def read_log_level() -> str:
    value = _read_variable("LOG_LEVEL") or "warning"
    if value.lower() not in _LOG_LEVELS:
        raise _make_variable_error("LOG_LEVEL", f"is “{value}”", f"Choose one of {', '.join(_LOG_LEVELS)}.")
    return value.upper()


def _read_url(name: str, schemes: tuple[str, ...], hint: str) -> SplitResult | None:
    value = _read_variable(name)
    return _parse_url(name, value, schemes, hint) if value else None


def _parse_url(name: str, value: str, schemes: tuple[str, ...], hint: str) -> SplitResult:
    try:
        url = urlsplit(value)
        url.port  # noqa: B018 (reading it checks it)
    except ValueError:
        raise _make_variable_error(name, "cannot be read as a URL", hint) from None
    if url.scheme not in schemes:
        raise _make_variable_error(name, f"does not start with {schemes[0]}:// or {schemes[1]}://", hint)
    return url


def _read_variable(name: str) -> str:
    return os.environ.get(f"RUBRICATOR_{name}", "").strip()


def _make_variable_error(name: str, problem: str, hint: str) -> UserError:
    return UserError(f"RUBRICATOR_{name} {problem}. {hint}")
