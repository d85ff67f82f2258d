"""What the vendors' control APIs share: tokens, errors in the vendor's shape, and refusing what we would not honour."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from django.http import HttpRequest, JsonResponse
from django.urls import URLPattern, re_path
from django.views.decorators.csrf import csrf_exempt
from rest_framework.authentication import BaseAuthentication
from rest_framework.request import Request
from rest_framework.response import Response

from spotweb.core.refusals import Refusal
from spotweb.wire import errors, views
from spotweb.wire.authentication import TokenAuthentication
from spotweb.wire.bodies import Body, Text

ErrorShape = Callable[[Refusal], dict[str, Any]]


class NotSupported(Refusal):
    def __init__(self, what: str, advice: str = "", *, status: int = 400) -> None:
        super().__init__("not_supported", f"{what} is not supported by spotweb. {advice}".strip())
        self.status = status


class Honoured(Body):
    """Declares what spotweb honours. The rest of the vendor's API is refused by name."""

    #: What to do instead, for fields that people are likely to send.
    advice: ClassVar[Mapping[str, str]] = {}

    def to_internal_value(self, data: Any) -> Any:
        for key in data if isinstance(data, Mapping) else ():
            if key not in self.fields:
                known = f"It takes: {', '.join(self.fields)}."
                raise NotSupported(f'"{self._prefix()}{key[:100]}"', self.advice.get(key, known))
        return super().to_internal_value(data)

    def _prefix(self) -> str:
        names: list[str] = []
        field: Any = self
        while field.parent is not None:
            names.append(field.field_name)
            field = field.parent
        return "".join(f"{name}." for name in reversed(names) if name)


class Query(Honoured):
    project = Text(required=False)


class VendorViewSet(views.ViewSet):
    authentication_classes: Sequence[type[BaseAuthentication]] = [TokenAuthentication]
    error_shape: ClassVar[ErrorShape]
    #: The query string that each action takes, if more than `plain_query`.
    queries: ClassVar[Mapping[str, type[Query]]] = {}
    plain_query: ClassVar[type[Query]] = Query

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        if str(request.method).lower() not in self.action_map:
            raise NotSupported(f"{request.method} on this path", status=405)
        super().initial(request, *args, **kwargs)
        query = self.queries.get(self.action, self.plain_query)(data=request.query_params.dict())
        query.is_valid(raise_exception=True)
        self.query: dict[str, Any] = query.validated_data

    def get_exception_handler(self) -> Any:
        def respond(error: Exception, context: dict[str, Any]) -> Response | None:
            refusal = errors.as_refusal(error)
            if refusal is None:
                return None
            return Response(type(self).error_shape(refusal), refusal.status, headers=refusal.headers)

        return respond


def anything_else(error_shape: ErrorShape, advice: str) -> URLPattern:
    @csrf_exempt
    def refuse(request: HttpRequest) -> JsonResponse:
        refusal = NotSupported(f"The path {request.path[:200]}", advice, status=404)
        return JsonResponse(error_shape(refusal), status=refusal.status)

    return re_path("", refuse)
