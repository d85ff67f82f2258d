"""The support console: Django's admin, behind spotweb's own sign-in and with its rights."""

from collections.abc import Callable
from functools import wraps
from operator import attrgetter
from typing import Any

from allauth.account.decorators import secure_admin_login
from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import URLPattern, URLResolver, include, path
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from spotweb.accounts.access import Access, Right, as_staff
from spotweb.accounts.models import User
from spotweb.core.refusals import Invalid, Refusal

SECTIONS = {
    "customers": gettext_lazy("Customers"),
    "capacity": gettext_lazy("Capacity"),
    "records": gettext_lazy("Records"),
}


def access_of(request: HttpRequest) -> Access:
    """Here everyone acts as staff, even on a project of their own."""
    return as_staff(request.user) if isinstance(request.user, User) else Access(None, "")


class Console(admin.AdminSite):
    def has_permission(self, request: HttpRequest) -> bool:
        return access_of(request).can(Right.AUDIT)

    def admin_view(self, view: Callable[..., Any], cacheable: bool = False) -> Any:
        @wraps(view)
        def refusing(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
            try:
                if "\0" in request.path or "%00" in request.get_full_path():
                    raise Invalid({"URL": _("It must not contain a NUL character.")})
                return view(request, *args, **kwargs)
            except Refusal as refusal:
                return self.page(
                    request,
                    "support/refused.html",
                    {"title": _("That cannot be done"), "refusal": refusal},
                    refusal.status,
                )

        return secure_admin_login(super().admin_view(refusing, cacheable))

    def get_urls(self) -> list[URLResolver | URLPattern]:
        """Without the stock pages for passwords and signing in, which would bypass allauth's limits and MFA."""
        return [path(f"{each.slug}/", include(each.urls)) for each in self.admins()]

    def admins(self) -> list[Any]:
        return sorted(self._registry.values(), key=attrgetter("position"))

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        menu = [(title, [each for each in self.admins() if each.section == key]) for key, title in SECTIONS.items()]
        return {"menu": menu, "every_project": True}

    def page(self, request: HttpRequest, template: str, context: dict[str, Any], status: int = 200) -> HttpResponse:
        return TemplateResponse(request, template, self.each_context(request) | context, status=status)


site = Console()
