"""Every refusal of the API, as a problem document (RFC 9457)."""

import json
import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from sitecrawl.errors import SearchError, SiteBusyError, SitecrawlError, StoreError, UsageError

logger = logging.getLogger(__name__)

STATUSES = {UsageError: 422, SiteBusyError: 409, SearchError: 502, StoreError: 503}


class Fault(BaseModel):
    field: str
    cause: str


class Problem(BaseModel):
    title: str
    status: int
    detail: str
    errors: list[Fault] = []


class FieldError(UsageError):
    """Fields of a request are at fault. Takes (field, cause) pairs."""

    def __init__(self, *faults: tuple[str, str]) -> None:
        super().__init__("; ".join(f"{field}: {cause}" for field, cause in faults))
        self.faults = faults

    @classmethod
    def from_pydantic(cls, errors: Sequence[Mapping[str, Any]]) -> "FieldError":
        return cls(*((".".join(map(str, error["loc"])), _cause(error["msg"])) for error in errors[:10]))


def documented(meanings: Mapping[int, str]) -> dict[int | str, dict[str, Any]]:
    """A route's refusals, for its OpenAPI description."""
    return {status: {"model": Problem, "description": meaning} for status, meaning in meanings.items()}


def answer_errors(app: FastAPI) -> None:
    for kind in (HTTPException, RequestValidationError, SitecrawlError):
        app.add_exception_handler(kind, _answer)


async def _answer(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):  # the place of a parameter starts with "query" or "path"
        error = FieldError.from_pydantic([each | {"loc": each["loc"][1:]} for each in error.errors()])
    if isinstance(error, HTTPException):
        status, detail, headers = error.status_code, error.detail, error.headers
    else:
        status = next((code for kind, code in STATUSES.items() if isinstance(error, kind)), 500)
        detail, headers = str(error), None
        if status >= 500:
            logger.error("%s", error)
    problem = {
        "title": HTTPStatus(status).phrase,
        "status": status,
        "detail": detail,
        "errors": [{"field": field, "cause": cause} for field, cause in getattr(error, "faults", ())],
    }
    # Written as ASCII, since it may quote text that has no UTF-8 form.
    return Response(json.dumps(problem), status, headers, "application/json")


def _cause(message: str) -> str:
    cause = message.removeprefix("Value error, ")
    return cause.replace("Input should", "should").replace("Field required", "required")
