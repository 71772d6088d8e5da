"""Helpers for the API operations of every app: authentication, response schemas and pagination."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Annotated, Any

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest
from ninja import Field, Path, Schema
from ninja.security import HttpBasicAuth, HttpBearer

from rubricator.accounts.services import authenticate_token
from rubricator.web.shortcuts import MAX_ID

MAX_INT32 = 2**31 - 1
PathId = Annotated[int, Path(ge=1, le=MAX_ID)]


class Bearer(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> User | None:
        return authenticate_token(token)


class TokenAsPassword(HttpBasicAuth):
    """Basic authentication, for clients such as Annif's that accept a URL but no headers."""

    def authenticate(self, request: HttpRequest, username: str, password: str) -> User | None:
        return authenticate_token(password)


def get_token_user(request: HttpRequest) -> User:
    return request.auth  # type: ignore[attr-defined]


class Problem(Schema):
    detail: str


class Invalid(Schema):
    detail: list[dict[str, Any]]


def build_response_schemas(schema: Any, status: int = 200) -> dict[Any, Any]:
    """An operation's `response` argument: `schema` for `status`, and the standard error schemas."""
    return {status: schema, frozenset({400, 401, 403, 404}): Problem, 422: Invalid}


class Paging(Schema):
    limit: int = Field(100, ge=1, le=1000)
    offset: int = Field(0, ge=0, le=MAX_INT32)

    def paginate[T](self, rows: Iterable[T], serialize: Callable[[list[T]], Iterable[Any]] = list) -> dict[str, Any]:
        """Fetch `limit + 1` rows to detect a next page, so that `rows` is never counted or fully evaluated."""
        end = self.offset + self.limit
        if isinstance(rows, QuerySet):
            fetched = list(rows[self.offset : end + 1])
        else:
            fetched = list(islice(rows, self.offset, end + 1))
        return {
            "items": list(serialize(fetched[: self.limit])),
            "next_offset": end if len(fetched) > self.limit else None,
        }


class Page[T](Schema):
    items: list[T]
    next_offset: int | None = Field(description="The `offset` of the next page; null on the last.")
