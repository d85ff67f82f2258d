"""Azure's `StartRequests`, which is a release. The lane has checked the protocol's header and parameter."""

from typing import Any

from rest_framework.authentication import BaseAuthentication
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import CharField, ListField

from spotweb.accounts import tokens
from spotweb.accounts.access import Access, Right
from spotweb.accounts.models import Token
from spotweb.compat.metadata import azure
from spotweb.compat.vendor import Honoured, Query, VendorViewSet
from spotweb.core.database import exclusive
from spotweb.core.refusals import Invalid, Refusal, Unauthenticated
from spotweb.servers import lifecycle
from spotweb.wire import metadata
from spotweb.wire.bodies import Text


class SecretInPath(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[None, Access]:
        access = tokens.authenticate((request.parser_context or {})["kwargs"]["secret"])
        if access.role != Token.Kind.METADATA:
            raise Unauthenticated("invalid_token", "This is not a server's metadata URL.")
        return None, access


class Versioned(Query):
    def get_fields(self) -> dict[str, Any]:
        return {"api-version": Text()}


class StartRequest(Honoured):
    EventId = Text(max_length=100)


class Approval(Honoured):
    StartRequests = ListField(child=StartRequest(), max_length=100)
    #: Older samples send it back. It asks for nothing.
    DocumentIncarnation = CharField(required=False)


def error(refusal: Refusal) -> dict[str, Any]:
    return {"error": refusal.message}


class Approvals(VendorViewSet):
    authentication_classes = [SecretInPath]
    error_shape = error
    plain_query = Versioned
    rights = {"create": Right.RELEASE}

    def create(self, request: Request, secret: str) -> Response:
        approved = {entry["EventId"].lower() for entry in self.body(Approval)["StartRequests"]}
        with exclusive():  # so that the id of one run's event cannot release the next run
            guest = metadata.guest(self.access.server_id)
            if approved - {azure.event_id(guest)}:
                raise Invalid({"StartRequests": "This server has no event with that EventId."})
            document = azure.document(guest)
            if approved and document["Events"]:
                lifecycle.release([guest.id], self.access.actor()).check()
        return Response(document)
