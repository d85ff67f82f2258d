from django.db import DatabaseError
from django.http import HttpRequest, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from spotweb.events import heartbeats


@require_safe
@never_cache
def livez(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"status": "ok"})


@require_safe
@never_cache
def healthz(request: HttpRequest) -> JsonResponse:
    if problems := _problems():
        return JsonResponse({"status": "failing", "code": "unhealthy", "message": " ".join(problems)}, status=503)
    return JsonResponse({"status": "ok"})


def _problems() -> list[str]:
    try:
        problems = heartbeats.problems()
    except DatabaseError:
        return ["The database does not answer."]
    try:
        if problems:  # heartbeats also stop when they cannot be written
            heartbeats.beat([heartbeats.PROBE])
    except DatabaseError:
        return ["The database takes no writes. Its disk may be full."]
    return problems
