from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.views import i18n
from django.views.decorators.http import require_POST

from spotweb.accounts.models import User


@require_POST
def switch(request: HttpRequest) -> HttpResponse:
    """Kept in a cookie for the sign-in page, and on the user for their other browsers and their mail."""
    language = request.POST.get("language", "")
    if request.user.is_authenticated and language in dict(settings.LANGUAGES):
        User.objects.filter(pk=request.user.pk).update(language=language)
    return i18n.set_language(request)
