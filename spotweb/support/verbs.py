"""The only way that staff change anything: a form that asks for a reason, then calls the product's own verb."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from spotweb.accounts.access import Access, Actor, Right
from spotweb.servers import limits


class ReasonForm(forms.Form):
    reason = forms.CharField(
        label=_("Reason"), max_length=limits.REASON, help_text=_("Kept in the log for staff. Customers never see it.")
    )

    def __init__(self, data: Any = None, *, row: Any = None, **options: Any) -> None:
        super().__init__(data, **options)
        #: What the verb is done to. Its page is shown afterwards.
        self.row = row
        self.fields["reason"] = self.fields.pop("reason")  # last

    def add_problems(self, problems: ValidationError) -> None:
        """A problem's key may be no field here, but a key inside one."""
        for key, messages in problems.message_dict.items():
            for message in messages:
                self.add_error(*((key, message) if key in self.fields else (None, f"{key}: {message}")))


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
    #: What it would mean for this row in particular.
    consequence: Callable[[Any], StrOrPromise | None] = lambda row: None
    danger: bool = False
    #: One of two opposites. Only the one that applies gets a button.
    paired: bool = False
    #: Owners are told that the platform did it, and not who.
    anonymous: bool = False

    @property
    def name(self) -> str:
        return self.perform.__name__.replace("_", "-")

    def why_not(self, row: Any, access: Access) -> StrOrPromise | None:
        return access.why_not(self.right) or self.obstacle(row)

    def actor(self, access: Access, reason: str) -> Actor:
        return access.as_platform(reason) if self.anonymous else access.actor(reason)


def verb(label: StrOrPromise, right: Right, explains: StrOrPromise, **options: Any) -> Callable[[Any], Verb]:
    """Decorates `(row, actor, form) -> message`, which may raise a `Refusal`."""
    return lambda perform: Verb(label, right, explains, perform, **options)
