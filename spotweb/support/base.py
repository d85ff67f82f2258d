"""What every part of the console is: a list and a page to read, and verbs. No field is saved by the admin itself."""

from collections.abc import Sequence
from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.utils import quote, unquote
from django.contrib.admin.views.main import ChangeList
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path, reverse
from django.utils.text import capfirst, slugify
from django.utils.translation import gettext as _
from django.utils.translation import override
from django_stubs_ext import StrOrPromise

from spotweb.accounts.access import Right
from spotweb.core.refusals import Invalid, NotFound, Refusal
from spotweb.support.site import Console, access_of
from spotweb.support.verbs import Verb

LAST_PAGE = 100_000


class UncountedList(ChangeList):
    """Reads one row more than a page to know whether another follows, so it never counts a table."""

    def get_results(self, request: HttpRequest) -> None:
        if not 1 <= self.page_num <= LAST_PAGE:
            raise IncorrectLookupParameters
        start = (self.page_num - 1) * self.list_per_page
        rows = list(self.queryset[start : start + self.list_per_page + 1])
        self.result_list = rows[: self.list_per_page]
        self.result_count = len(self.result_list)
        self.previous_url = self.page_num > 1 and self.get_query_string({"p": self.page_num - 1})
        self.next_url = len(rows) > self.list_per_page and self.get_query_string({"p": self.page_num + 1})


class ReadOnlyAdmin(admin.ModelAdmin):
    admin_site: Console
    #: Its name in the menu and above its list.
    title: StrOrPromise = ""
    #: Its heading in the menu: "customers", "capacity" or "records".
    section = "records"
    #: Buttons on a row's page, and above the list. The latter get None for a row.
    verbs: Sequence[Verb] = ()
    list_verbs: Sequence[Verb] = ()
    #: Filters that links may use, beside those of `list_filter`.
    lookups: Sequence[str] = ()

    actions = None
    list_per_page = 50
    ordering: Sequence[str] = ("-pk",)
    sortable_by: Sequence[str] = ()
    show_facets = admin.ShowFacets.NEVER
    empty_value_display = "\N{EN DASH}"

    def page_context(self, request: HttpRequest, row: Any) -> dict[str, Any]:
        """What `change_form_template` needs beside the fields."""
        return {}

    @property
    def slug(self) -> str:
        with override(None):
            return slugify(self.heading)

    @property
    def heading(self) -> StrOrPromise:
        return self.title or capfirst(self.opts.verbose_name_plural) or ""

    def url(self, row: Any = None) -> str:
        name = f"admin:{self.opts.app_label}_{self.opts.model_name}"
        return reverse(f"{name}_changelist") if row is None else reverse(f"{name}_change", args=[quote(row.pk)])

    # Rights

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return access_of(request).can(Right.AUDIT)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        """Only what is named, so that a new column cannot leak."""
        return self.fields or self.list_display

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        """The stock admin filters by any column, which would spell out a secret one letter at a time."""
        offered = [getattr(each, "parameter_name", each) for each in self.list_filter]
        if lookup.removesuffix("__exact").removesuffix("__id") not in (*offered, *self.lookups):
            raise Invalid({lookup: _("This list has no such filter.")})
        return True

    # Pages

    def get_urls(self) -> list[URLPattern]:
        name, guard = f"{self.opts.app_label}_{self.opts.model_name}", self.admin_site.admin_view
        return [
            path("", guard(self.changelist_view), name=f"{name}_changelist"),
            *(path(f"{verb.name}/", guard(self.verb_view), {"verb": verb}) for verb in self.list_verbs),
            path("<object_id>/", guard(self.change_view), name=f"{name}_change"),
            *(path(f"<object_id>/{verb.name}/", guard(self.verb_view), {"verb": verb}) for verb in self.verbs),
        ]

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[ChangeList]:
        return UncountedList

    def get_changelist_instance(self, request: HttpRequest) -> ChangeList:
        try:
            return super().get_changelist_instance(request)
        except (IncorrectLookupParameters, ValidationError, ValueError, OverflowError):
            raise Invalid({"URL": _("A filter or the page number has a value that it cannot take.")}) from None

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        context = {"title": self.heading, "buttons": self.buttons(request, None)}
        return super().changelist_view(request, context | (extra_context or {}))

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Any:
        if row := super().get_object(request, object_id):
            return row
        raise NotFound("not_found", _("There is nothing with that id here."))

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        row = context["original"]
        context |= {"title": self.name_of(row), "admin": self, "buttons": self.buttons(request, row)}
        return super().render_change_form(request, context | self.page_context(request, row), *args, **kwargs)

    def name_of(self, row: Any) -> str:
        return str(row)

    def buttons(self, request: HttpRequest, row: Any) -> list[dict[str, Any]]:
        access, url = access_of(request), self.url(row)
        return [
            {"verb": verb, "url": f"{url}{verb.name}/", "why_not": verb.why_not(row, access)}
            for verb in (self.list_verbs if row is None else self.verbs)
        ]

    def verb_view(self, request: HttpRequest, verb: Verb, object_id: str | None = None) -> HttpResponse:
        access, status = access_of(request), 200
        access.require(verb.right)
        row = object_id and self.get_object(request, unquote(object_id))
        form = verb.form(request.POST if request.method == "POST" else None)
        if form.is_valid():
            try:
                messages.success(request, verb.perform(row, access.actor(form.cleaned_data["reason"]), form))
                return redirect(self.url(row))
            except Refusal as refusal:
                form.add_error(None, refusal.message)
                status = refusal.status
        elif form.is_bound:
            status = Invalid.status
        context = {"title": verb.label, "admin": self, "verb": verb, "form": form, "back": self.url(row)}
        return self.admin_site.page(request, "support/verb.html", context, status)
