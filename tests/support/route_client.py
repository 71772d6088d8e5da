"""Requests to routes by name, with a record of the routes visited."""

from dataclasses import dataclass, field
from uuid import uuid4

from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import URLResolver, get_resolver, reverse

_SITE_ROUTES = {
    *["collections", "accounts", "account-reset", "account-change", "tokens", "token-revoke", "password", "welcome"],
    *["language", "sign-in", "sign-out", "api-docs", "api:about", "api:list_projects", "api:list_collections"],
    *["api:add_collection", "api:openapi-json", "api:list_vocabs", "api:detect_language"],
}


@dataclass
class RouteRequest:
    label: str  # the route's name, optionally followed by a description of the variant
    method: str
    url: str
    data: dict | list = field(default_factory=dict)
    files: dict = field(default_factory=dict)  # by field: the file's name and bytes
    is_json: bool = False
    is_partial: bool = False

    def send(self, client, token, **options):
        """Make the request with Django's test client."""
        files = {name: SimpleUploadedFile(*file) for name, file in self.files.items()}
        data = self.data | files if files else self.data
        options |= {"content_type": "application/json"} if self.is_json else {}
        headers = {"Authorization": f"Bearer {token}"} | ({"HX-Request": "true"} if self.is_partial else {})
        return getattr(client, self.method.lower())(self.url, data or None, headers=headers, **options)


def list_route_names(patterns=None, namespace=""):
    """The name of every route."""
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        if isinstance(pattern, URLResolver):
            yield from list_route_names(
                pattern.url_patterns, f"{pattern.namespace}:" if pattern.namespace else namespace
            )
        else:
            yield namespace + pattern.name


class RouteClient:
    """`send(route_request)` makes the request and returns a response with `status_code` and `text`."""

    def __init__(self, collection, send):
        self.collection, self._send, self.visited = collection, send, set()

    def get_unvisited_routes(self):
        return set(list_route_names()) - self.visited - {"api:api-root"}  # which always responds with 404

    def get(self, label, *ids, **query):
        return self._send_request(label, "GET", ids, query)

    def post(self, label, *ids, files=None, **data):
        return self._send_request(label, "POST", ids, data=generate_request_key() | data, files=files or {})

    def post_partial(self, label, *ids, query=None, **data):
        """A POST from htmx."""
        return self._send_request(label, "POST", ids, query, data=generate_request_key() | data, is_partial=True)

    def post_json(self, label, *ids, items=None, **body):
        """`items` is a body that is a JSON array."""
        return self._send_request(label, "POST", ids, data=items or body, is_json=True)

    def _send_request(self, label, method, ids, query=None, **details):
        name = label.split()[0]
        url = reverse(name, args=ids if name in _SITE_ROUTES else [self.collection.pk, *ids], query=query)
        self.visited.add(name)
        response = self._send(RouteRequest(label, method, url, **details))
        is_conflict = (response.status_code, name) == (
            409,
            "review-answer",
        )  # an earlier scenario changed that document
        assert response.status_code < 400 or is_conflict, f"{label}: {response.status_code} {response.text[-900:]}"
        return response


def generate_request_key():
    return {"request_key": uuid4().hex}
