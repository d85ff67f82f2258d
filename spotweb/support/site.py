"""The support console: Django's admin, behind spotweb's own sign-in and with its rights."""

from collections.abc import Callable
from functools import wraps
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


def access_of(request: HttpRequest) -> Access:
    """Here everyone acts as staff, even on a project of their own."""
    return as_staff(request.user) if isinstance(request.user, User) else Access(None, "")


class Console(admin.AdminSite):
    site_title = site_header = gettext_lazy("Support console")
    enable_nav_sidebar = False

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
                return self.page(request, "support/refused.html", {"refusal": refusal}, refusal.status)

        return secure_admin_login(super().admin_view(refusing, cacheable))

    def get_urls(self) -> list[URLResolver | URLPattern]:
        """Without the stock pages for passwords and signing in, which would bypass allauth's limits and MFA."""
        return [
            path("", self.admin_view(self.index), name="index"),
            *(path(f"{each.slug}/", include(each.urls)) for each in self.admins()),
        ]

    def admins(self) -> list[Any]:
        return list(self._registry.values())

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        return {"site_title": self.site_title, "is_popup": False}

    def page(self, request: HttpRequest, template: str, context: dict[str, Any], status: int = 200) -> HttpResponse:
        return TemplateResponse(request, template, self.each_context(request) | context, status=status)


site = Console()
