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
    try:
        problems = heartbeats.problems()
    except DatabaseError:
        problems = ["The database does not answer."]
    if problems:
        return JsonResponse({"status": "failing", "code": "unhealthy", "message": " ".join(problems)}, status=503)
    return JsonResponse({"status": "ok"})
