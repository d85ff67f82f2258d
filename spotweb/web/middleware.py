import logging
from collections.abc import Callable

from django.conf import settings
from django.db import OperationalError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import resolve_url
from django.template.loader import render_to_string
from django.utils import translation
from django_htmx.http import HttpResponseClientRedirect, HttpResponseClientRefresh

from spotweb.core.refusals import no_database

logger = logging.getLogger(__name__)


class ViewerMiddleware:
    """Speaks the language that the user chose, and keeps whole pages out of the parts that htmx swaps."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = self.get_response(request)
        if response.status_code != 302 or "HX-Request" not in request.headers:
            return response
        if response["Location"].startswith(resolve_url(settings.LOGIN_URL)):
            return HttpResponseClientRefresh()  # so that signing in leads back to the page, not to its dialog
        return HttpResponseClientRedirect(response["Location"])

    def process_view(self, request: HttpRequest, *view: object) -> None:
        if settings.SESSION_COOKIE_NAME not in request.COOKIES:
            return
        try:
            language = getattr(request.user, "language", "")
        except OperationalError:
            return  # the view meets the same failure if it needs the database, and answers in its own format
        if language:
            translation.activate(language)
            request.LANGUAGE_CODE = language

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, OperationalError):
            return None
        logger.warning("A page was refused because the database failed: %s", error)
        refusal = no_database()
        return HttpResponse(render_to_string("503.html"), status=refusal.status, headers=refusal.headers)
