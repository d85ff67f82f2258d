"""The ways to say no. Each carries a stable code, a sentence for people, and its HTTP status."""

from collections.abc import Mapping
from typing import Any

from django_stubs_ext import StrOrPromise


class Refusal(Exception):
    status = 409
    headers: Mapping[str, str] = {}

    def __init__(self, code: str, message: StrOrPromise, **details: Any) -> None:
        super().__init__(str(message))
        self.code = code
        self.message = str(message)
        self.details = details

    def body(self) -> dict[str, Any]:
        return {"code": self.code, "message": self.message, **self.details}


class Invalid(Refusal):
    status = 400

    def __init__(self, fields: Mapping[str, StrOrPromise]) -> None:
        message = " ".join(f"{name}: {problem}" for name, problem in fields.items())
        super().__init__("invalid", message, fields={name: [str(problem)] for name, problem in fields.items()})


class Unauthenticated(Refusal):
    status = 401
    headers = {"WWW-Authenticate": "Bearer"}


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class TooLarge(Refusal):
    status = 413
    # The rest of the body is never read, so the connection ends. Told nothing, a proxy would use it again.
    headers = {"Connection": "close"}


class TooMany(Refusal):
    status = 429
    headers = {"Retry-After": "1"}


class Unavailable(Refusal):
    status = 503
    headers = {"Retry-After": "1"}


def no_credentials() -> Unauthenticated:
    return Unauthenticated("not_authenticated", "Send a token, as `Authorization: Bearer TOKEN`.")


def too_large() -> TooLarge:
    return TooLarge("too_large", "The body is over the limit of 1 MiB.")


def no_database() -> Unavailable:
    return Unavailable("unavailable", "The database does not answer, or its disk is full. Try again.")
