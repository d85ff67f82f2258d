"""The only way that staff change anything: a form that asks for a reason, then calls the product's own verb."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from spotweb.accounts.access import Access, Right


class ReasonForm(forms.Form):
    reason = forms.CharField(
        label=_("Reason"),
        max_length=500,
        help_text=_("Kept in the log for staff. Customers never see it."),
    )


@dataclass(frozen=True)
class Verb:
    label: StrOrPromise
    right: Right
    #: What will happen, in a sentence or two.
    explains: StrOrPromise
    perform: Callable[..., Any]
    form: type[ReasonForm] = ReasonForm
    #: Why it cannot be done to this row now, or None. This only disables the button: `perform` has the last word.
    obstacle: Callable[[Any], StrOrPromise | None] = lambda row: None
    danger: bool = False

    @property
    def name(self) -> str:
        return self.perform.__name__

    def why_not(self, row: Any, access: Access) -> StrOrPromise | None:
        return access.why_not(self.right) or self.obstacle(row)


def verb(label: StrOrPromise, right: Right, explains: StrOrPromise, **options: Any) -> Callable[[Any], Verb]:
    """Decorates `(row, actor, form) -> message`, which may raise a `Refusal`."""
    return lambda perform: Verb(label, right, explains, perform, **options)
