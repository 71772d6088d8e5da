"""The WSGI server."""

from typing import Any

import waitress
from django.conf import settings
from django.core.wsgi import get_wsgi_application

MAX_UPLOAD_BYTES = 4 << 30
_LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")


def create_server(host: str, port: int) -> Any:
    if host not in _LOOPBACK_HOSTS and not settings.PUBLIC_URL:
        settings.ALLOWED_HOSTS = ["*"]  # other machines may use any host name for this one
    options: dict[str, Any] = {}
    if settings.PUBLIC_URL.startswith("https:"):
        options["url_scheme"] = "https"  # the default if the proxy sends no header, to avoid a redirect loop
    if settings.PROXY:
        # Only the last address in the header is trusted: the proxy wrote it, and the client may have forged the rest.
        options |= {"trusted_proxy": settings.PROXY, "trusted_proxy_headers": "x-forwarded-for x-forwarded-proto"}
    return waitress.create_server(
        get_wsgi_application(), host=host, port=port, threads=8, max_request_body_size=MAX_UPLOAD_BYTES, **options
    )


def get_site_url(host: str, port: int) -> str:
    """Return the site's base URL, for display."""
    host = "localhost" if host in ("0.0.0.0", "::", "*") else host
    return settings.PUBLIC_URL or f"http://{f'[{host}]' if ':' in host else host}:{port}"
