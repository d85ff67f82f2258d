from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import resolve_url
from django.utils import translation
from django_htmx.http import HttpResponseClientRedirect, HttpResponseClientRefresh


class ViewerMiddleware:
    """Speaks the language that the user chose, and keeps whole pages out of the parts that htmx swaps."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if settings.SESSION_COOKIE_NAME in request.COOKIES and (language := getattr(request.user, "language", "")):
            translation.activate(language)
            request.LANGUAGE_CODE = language
        response = self.get_response(request)
        if response.status_code != 302 or "HX-Request" not in request.headers:
            return response
        if response["Location"].startswith(resolve_url(settings.LOGIN_URL)):
            return HttpResponseClientRefresh()  # so that signing in leads back to the page, not to its dialog
        return HttpResponseClientRedirect(response["Location"])
