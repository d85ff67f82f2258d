"""Adding, editing and retiring inventory entries and projects, with the same checks as `spotweb apply`."""

from typing import Any

import orjson
from django import forms
from django.core.validators import MaxValueValidator
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from spotweb.accounts.access import Actor, Right
from spotweb.core.database import exclusive
from spotweb.inventory import entries
from spotweb.support import cells
from spotweb.support.verbs import ReasonForm, Verb, verb

#: These have verbs of their own, which say what follows.
FLAGS = ("retired", "suspended")
LARGEST = 2**31 - 1


class JsonObject(forms.CharField):
    def __init__(self, label: StrOrPromise, help_text: StrOrPromise) -> None:
        widget = forms.Textarea({"rows": 4, "class": "font-monospace", "spellcheck": "false"})
        super().__init__(label=label, help_text=help_text, widget=widget, required=False, max_length=20_000)

    def prepare_value(self, value: Any) -> Any:
        return orjson.dumps(value, option=orjson.OPT_INDENT_2).decode() if isinstance(value, dict) else value

    def clean(self, value: Any) -> dict[str, Any]:
        try:
            parsed = orjson.loads(super().clean(value) or "{}")
        except orjson.JSONDecodeError as error:
            raise forms.ValidationError(_("This is not valid JSON: %(error)s") % {"error": error}) from error
        if not isinstance(parsed, dict):
            raise forms.ValidationError(_("Give a JSON object, in braces."))
        return parsed


class EntryForm(ReasonForm, forms.ModelForm):
    def __init__(self, data: Any = None, *, row: Any = None) -> None:
        # A copy, so that values which are refused do not show on the page as the entry's own.
        super().__init__(data, row=row, instance=row and type(row).objects.get(pk=row.pk))
        if row:
            del self.fields["name"]  # it is the entry's identity
        for name, field in self.fields.items():
            if name not in self.declared_fields:
                field.label = cells.worded(self.instance._meta.get_field(name).verbose_name)
            if type(field) is forms.IntegerField:
                field.validators.append(MaxValueValidator(LARGEST))

    def clean_name(self) -> str:
        return self.cleaned_data["name"].lower()


def add_and_edit(model: type[entries.Entry], label: StrOrPromise, note: StrOrPromise, **options: Any) -> list[Verb]:
    """`options` are declared form fields, and `help_texts`."""
    fields = ["name", *(key for key in entries.KEYS[model] if key not in FLAGS)]
    help_texts = options.pop("help_texts", None)
    form: Any = forms.modelform_factory(model, type("Form", (EntryForm,), options), fields, help_texts=help_texts)

    @verb(label, Right.OPERATE, _("The name cannot be changed later."), form=form)
    def add(_row: None, actor: Actor, form: EntryForm) -> str:
        with exclusive():
            form.instance.validate_unique()
            entries.save(form.instance, actor)
        form.row = form.instance
        return _("%(name)s was added.") % {"name": form.row}

    @verb(_("Edit"), Right.OPERATE, note, form=form)
    def edit(entry: entries.Entry, actor: Actor, form: EntryForm) -> str:
        changed = entries.save(form.instance, actor)
        return (_("%(name)s was changed.") if changed else _("Nothing about %(name)s changed.")) % {"name": entry}

    return [add, edit]


@exclusive()
def set_flags(entry: entries.Entry, actor: Actor, **flags: bool) -> None:
    entry.refresh_from_db()
    vars(entry).update(flags)
    entries.save(entry, actor)


@verb(
    _("Retire"),
    Right.OPERATE,
    _("No new server can use it. Servers that already do are not affected."),
    obstacle=lambda entry: _("It is already retired.") if entry.retired else None,
    paired=True,
)
def retire(entry: entries.Entry, actor: Actor, form: ReasonForm) -> str:
    set_flags(entry, actor, retired=True)
    return _("%(name)s is retired.") % {"name": entry}


@verb(
    _("Put back in use"),
    Right.OPERATE,
    _("New servers can use it again."),
    obstacle=lambda entry: None if entry.retired else _("It is not retired."),
    paired=True,
)
def reinstate(entry: entries.Entry, actor: Actor, form: ReasonForm) -> str:
    set_flags(entry, actor, retired=False)
    return _("%(name)s is in use again.") % {"name": entry}
