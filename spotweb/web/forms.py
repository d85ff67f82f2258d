"""What an owner types about a server."""

from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from spotweb.core.names import validate_label
from spotweb.fleet.models import Image, Plan, Pool
from spotweb.reclaim.admission import Wish
from spotweb.servers import limits
from spotweb.servers.states import Policy

CODE = {"class": "font-monospace", "spellcheck": "false", "autocapitalize": "none"}


class Lines(forms.CharField):
    """Browsers end lines with CR LF, which would break a script, and count them as one character."""

    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")


class NotesForm(forms.Form):
    notes = Lines(label=_("Notes"), max_length=limits.NOTES, required=False, widget=forms.Textarea({"rows": 4}))


class PolicyForm(forms.Form):
    preemption = forms.ChoiceField(
        label=_("After a preemption"),
        choices=[
            (Policy.STOP, _("Stop it. Its disk is kept, and you can start it again.")),
            (Policy.DELETE, _("Delete it, with its disk. Use this for work that is saved elsewhere.")),
        ],
        initial=Policy.STOP,
        widget=forms.RadioSelect,
    )
    auto_restart = forms.BooleanField(label=_("Start it again by itself when room returns"), required=False)
    fallback_seconds = forms.IntegerField(
        label=_("Fall back to standard after this many seconds"),
        help_text=_("It then pays the standard price for good. Leave this empty to wait for spot room however long."),
        min_value=0,
        max_value=limits.FALLBACK_SECONDS,
        required=False,
    )

    def clean(self) -> dict[str, Any]:
        """The page hides the settings that have no effect, so their leftovers are no mistake."""
        given = self.cleaned_data
        if given.get("preemption") != Policy.STOP:
            given["auto_restart"] = False
        if not given.get("auto_restart"):
            given["fallback_seconds"] = None
            self.errors.pop("fallback_seconds", None)
        return given


class CreateForm(PolicyForm):
    name = forms.CharField(
        label=_("Name"),
        help_text=_("Letters, digits and hyphens. Leave it empty to get one made up."),
        validators=[validate_label],
        required=False,
        widget=forms.TextInput({"autocomplete": "off", "autocapitalize": "none", "maxlength": 63}),
    )
    image = forms.ModelChoiceField(
        Image.objects.filter(retired=False).order_by("id"), label=_("Image"), to_field_name="name", empty_label=None
    )
    pool = forms.ModelChoiceField(
        Pool.objects.filter(retired=False), label=_("Pool"), to_field_name="name", empty_label=None
    )
    plan = forms.ModelChoiceField(Plan.objects.filter(retired=False), label=_("Plan"), to_field_name="name")
    availability = forms.ChoiceField(choices=[("spot", _("Spot")), ("standard", _("Standard"))], initial="spot")
    ssh_keys = Lines(
        label=_("SSH keys"),
        help_text=_("One OpenSSH public key on each line."),
        required=False,
        widget=forms.Textarea({"rows": 3, **CODE}),
    )
    user_data = Lines(
        label=_("User data"),
        help_text=_("Handed to cloud-init. It is stored encrypted and never shown again."),
        max_length=limits.USER_DATA,
        required=False,
        strip=False,
        widget=forms.Textarea({"rows": 5, **CODE}),
    )

    def clean_ssh_keys(self) -> list[str]:
        keys = [line.strip() for line in self.cleaned_data["ssh_keys"].split("\n") if line.strip()]
        if len(keys) > limits.SSH_KEYS:
            raise forms.ValidationError(_("Give at most %(most)d keys.") % {"most": limits.SSH_KEYS})
        for key in keys:
            limits.validate_ssh_key(key)
        return keys

    def clean(self) -> dict[str, Any]:
        if self.cleaned_data.get("availability") != "spot":
            self.cleaned_data["preemption"] = None
            self.errors.pop("preemption", None)
        return super().clean()

    def wish(self) -> Wish | None:
        """From the fields that are valid so far. None while those do not describe a server."""
        given = dict(self.cleaned_data)
        spot = given.pop("availability", None) == "spot"
        return Wish(**given, spot=spot) if given.keys() >= {"plan", "image", "pool"} else None
