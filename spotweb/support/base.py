"""What every part of the console is: a list and a page to read, and verbs. The admin itself saves nothing."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.templatetags.admin_list import result_headers
from django.contrib.admin.views.main import ChangeList
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path, reverse
from django.utils.text import capfirst, slugify
from django.utils.translation import gettext as _
from django.utils.translation import override
from django.views.decorators.http import require_safe
from django_stubs_ext import StrOrPromise

from spotweb.accounts.access import Right
from spotweb.core.refusals import Invalid, NotFound
from spotweb.support import asking, cells
from spotweb.support.site import Console, access_of
from spotweb.support.verbs import Verb
from spotweb.ui import paging

LONGEST_SEARCH = 254


class UncountedList(ChangeList):
    """Reads one row more than a page to know whether another follows, so it never counts a table."""

    model_admin: ReadOnlyAdmin

    def get_results(self, request: HttpRequest) -> None:
        self.page = paging.page(request, self.queryset, size=self.list_per_page)
        self.result_list, self.result_count = self.page.rows, len(self.page.rows)
        self.params.pop("page", None)
        self.filter_params.pop("page", None)  # another filter starts at the first page

    def get_filters_params(self, params: Any = None) -> dict[str, Any]:
        return {key: value for key, value in super().get_filters_params(params).items() if key != "page"}

    def headers(self) -> list[Any]:
        names = zip(self.list_display, result_headers(self), strict=True)
        return [header | {"text": cells.label(self.model_admin, name)} for name, header in names]

    def table(self) -> list[dict[str, Any]]:
        admin, rows = self.model_admin, list(self.result_list)
        first, *rest = self.list_display
        admin.prepare(rows)
        return [
            {
                "row": row,
                "url": None if self.list_display_links is None else admin.url(row),
                "name": cells.cell(admin, row, first, linked=False),
                "cells": [cells.cell(admin, row, name) for name in rest],
            }
            for row in rows
        ]

    def narrowed_by(self) -> list[str]:
        """Filters from a link, which have no menu."""
        return [f"{key} = {value}" for key, value in self.params.items() if key in self.model_admin.lookups]

    def menus(self) -> list[dict[str, Any]]:
        """Each filter's choices, and the one in force."""
        menus = []
        for spec in self.filter_specs:
            choices = list(spec.choices(self))
            chosen = [each for each in choices if each["selected"] and each["display"] != _("All")]
            menus.append({"title": cells.worded(spec.title), "choices": choices, "chosen": chosen})
        return menus


class ReadOnlyAdmin(admin.ModelAdmin):
    admin_site: Console
    #: Its name in the menu and above its list.
    title: StrOrPromise = ""
    #: Its heading in the menu: a key of `site.SECTIONS`.
    section = "records"
    #: Buttons on a row's page, and above the list. The latter get None for a row.
    verbs: Sequence[Verb] = ()
    list_verbs: Sequence[Verb] = ()
    #: Filters that links may use, beside those of `list_filter`.
    lookups: Sequence[str] = ()
    #: Its icon in the menu, and its place under its heading.
    symbol, position = "stack-2", 9

    actions = None
    list_per_page = 50
    ordering: ClassVar[Any] = ("-pk",)
    sortable_by: ClassVar[Any] = ()
    show_facets = admin.ShowFacets.NEVER
    preserve_filters = False

    def prepare(self, rows: list[Any]) -> None:
        """Fetch, for all the rows of a page at once, what their columns need."""

    def page_context(self, request: HttpRequest, row: Any) -> dict[str, Any]:
        """What `change_form_template` needs beside the fields."""
        return {}

    def name_of(self, row: Any) -> str:
        return str(row)

    @property
    def heading(self) -> StrOrPromise:
        return self.title or capfirst(self.opts.verbose_name_plural) or ""

    @property
    def slug(self) -> str:
        with override(None):
            return slugify(str(self.heading))

    @cached_property
    def list_url(self) -> str:
        return reverse(f"admin:{self.opts.app_label}_{self.opts.model_name}_changelist")

    def url(self, row: Any = None) -> str:
        return self.list_url if row is None else f"{self.list_url}{row.pk}/"

    # What may be read

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return access_of(request).can(Right.AUDIT)

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        """The stock admin filters by any column, which would spell out a secret one letter at a time."""
        offered = [getattr(each, "parameter_name", each) for each in self.list_filter]
        if lookup.removesuffix("__exact").removesuffix("__id") not in (*offered, *self.lookups):
            raise Invalid({lookup[:50]: _("This list has no such filter.")})
        return True

    def to_field_allowed(self, request: HttpRequest, to_field: str) -> bool:
        return False

    # Pages

    def get_urls(self) -> list[URLPattern]:
        """No page to add, change or delete: there are only the verbs."""
        name, guard = f"{self.opts.app_label}_{self.opts.model_name}", self.admin_site.admin_view
        return [
            path("", guard(require_safe(self.changelist_view)), name=f"{name}_changelist"),
            *(path(f"{verb.name}/", guard(self.verb_view), {"verb": verb}) for verb in self.list_verbs),
            path("<object_id>/", guard(require_safe(self.row_view)), name=f"{name}_change"),
            *(path(f"<object_id>/{verb.name}/", guard(self.verb_view), {"verb": verb}) for verb in self.verbs),
        ]

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[ChangeList]:
        return UncountedList

    def get_changelist_instance(self, request: HttpRequest) -> ChangeList:
        if len(request.GET.get("q", "")) > LONGEST_SEARCH:
            raise Invalid({"q": _("A search can have %(most)d characters.") % {"most": LONGEST_SEARCH}})
        try:
            return super().get_changelist_instance(request)
        except IncorrectLookupParameters, ValidationError, ValueError, OverflowError:
            raise Invalid({"URL": _("A filter has a value that it cannot take.")}) from None

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        context = {"title": self.heading, "admin": self, "buttons": self._buttons(request, None)}
        return super().changelist_view(request, context | (extra_context or {}))

    def row_view(self, request: HttpRequest, object_id: str) -> HttpResponse:
        row = self.get_object(request, object_id)
        # Only what is named is shown, so that a new column cannot leak.
        names: Any = self.fields or self.list_display
        facts = [(cells.label(self, name), cells.cell(self, row, name)) for name in names]
        context = {
            "title": self.name_of(row),
            "admin": self,
            "opts": self.opts,
            "original": row,
            "facts": [(label, value) for label, value in facts if value != cells.EMPTY],
            "buttons": self._buttons(request, row),
        }
        template = str(self.change_form_template or "admin/change_form.html")
        return self.admin_site.page(request, template, context | self.page_context(request, row))

    def verb_view(self, request: HttpRequest, verb: Verb, object_id: str | None = None) -> HttpResponse:
        access_of(request).require(verb.right)
        row = object_id and self.get_object(request, object_id)
        if isinstance(verb, asking.Reclaiming):
            return asking.preview(request, self, verb, row)
        return asking.ask(request, self, verb, row)

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Any:
        row = super().get_object(request, object_id)
        if row is None:
            raise NotFound("not_found", _("There is nothing with that id here."))
        self.prepare([row])
        return row

    def _buttons(self, request: HttpRequest, row: Any) -> list[dict[str, Any]]:
        access, url = access_of(request), self.url(row)
        return [
            {"verb": verb, "url": f"{url}{verb.name}/", "why_not": verb.why_not(row, access)}
            for verb in (self.list_verbs if row is None else self.verbs)
            if not (verb.paired and verb.obstacle(row))
        ]
