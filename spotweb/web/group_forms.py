from decimal import Decimal
from typing import Any

from django import forms
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from spotweb.core.names import validate_label
from spotweb.fleet.models import Image, Plan, Pool
from spotweb.groups import verbs
from spotweb.groups.models import Group
from spotweb.servers import limits
from spotweb.servers.states import Policy
from spotweb.ui.templatetags.ui import price
from spotweb.web.actions import ConfirmForm
from spotweb.web.forms import CODE, CreateForm, Lines, NotesForm


class PlanField(forms.ModelChoiceField):
    def label_from_instance(self, plan: Any) -> str:
        words = {"name": plan.name, "spot": price(plan.spot_hourly_price), "standard": price(plan.hourly_price)}
        return _("%(name)s: %(spot)s an hour as spot, %(standard)s as standard") % words


class PoolField(forms.ModelChoiceField):
    def label_from_instance(self, pool: Any) -> str:
        return f"{pool.name} ({', '.join(labels)})" if (labels := pool.host_labels) else pool.name


class PoolsField(PoolField, forms.ModelMultipleChoiceField):
    widget = forms.CheckboxSelectMultiple


class SizeForm(forms.Form):
    size = forms.IntegerField(label=_("Size"), min_value=0, max_value=verbs.MAX_SIZE)


class TemplateForm(NotesForm):
    plan = PlanField(Plan.objects.order_by("hourly_price", "name"), label=_("Plan"), empty_label=None)
    image = forms.ModelChoiceField(Image.objects.order_by("id"), label=_("Image"), empty_label=None)
    pool = PoolField(Pool.objects.all(), label=_("Preferred pool"), empty_label=None)
    pools = PoolsField(
        Pool.objects.all(), label=_("Other pools to use when the preferred one has no room"), required=False
    )
    availability = forms.ChoiceField(
        label=_("Class"),
        widget=forms.RadioSelect,
        initial="spot",
        choices=[("spot", _("Spot: cheaper, and can be reclaimed")), ("standard", _("Standard: never reclaimed"))],
    )
    preemption = forms.ChoiceField(
        label=_("After a spot member is preempted"),
        widget=forms.RadioSelect,
        initial=Policy.DELETE,
        choices=[
            (Policy.DELETE, _("Delete it, with its disk")),
            (Policy.STOP, _("Stop it and keep its disk. It leaves the group, and still counts against the quota.")),
        ],
    )
    fallback_seconds = forms.IntegerField(
        label=_("Fall back to standard after (seconds)"),
        required=False,
        min_value=0,
        max_value=limits.FALLBACK_SECONDS,
        help_text=_(
            "After waiting this long for spot room, the group makes servers at standard prices. "
            "Leave it empty to go on waiting."
        ),
    )
    ssh_keys, clean_ssh_keys = CreateForm.declared_fields["ssh_keys"], CreateForm.clean_ssh_keys
    user_data = Lines(
        label=_("User data"),
        help_text=_("Handed to cloud-init. It is stored encrypted, and shown only on this form."),
        required=False,
        strip=False,
        max_length=limits.USER_DATA,
        widget=forms.Textarea({"rows": 5, **CODE}),
    )

    def __init__(self, data: Any, group: Group | None = None) -> None:
        super().__init__(data, initial=_shown(group) if group else None)
        self.pool_order = group.pools if group else []
        in_use = [group.plan.name, group.image.name, *group.pools] if group else []
        for name in ("plan", "image", "pool", "pools"):
            field: Any = self.fields[name]
            # What the group has stays on offer once retired, so that saving never swaps it unnoticed.
            field.queryset = field.queryset.filter(Q(retired=False) | Q(name__in=in_use))
            field.to_field_name = "name"

    def template(self) -> verbs.Template:
        given, order = self.cleaned_data, self.pool_order
        spot = given["availability"] == "spot"
        others = sorted(given["pools"], key=lambda pool: order.index(pool.name) if pool.name in order else len(order))
        return {
            **{key: given[key] for key in ("plan", "image", "fallback_seconds", "notes", "ssh_keys", "user_data")},
            "pools": [given["pool"], *others],
            "spot": spot,
            "preemption": given["preemption"] if spot else None,
        }


class NewGroupForm(SizeForm, TemplateForm):
    name = forms.CharField(
        label=_("Name"), validators=[validate_label], help_text=_("Its members' names start with this.")
    )


class DrillForm(ConfirmForm):
    field_order = ["percent"]
    percent = forms.IntegerField(
        label=_("Share of the spot members (%)"),
        min_value=1,
        max_value=100,
        initial=100,
        help_text=_("Rounded up, and drawn at random."),
    )

    @property
    def share(self) -> Decimal:
        return Decimal(self.cleaned_data["percent"]) / 100


def _shown(group: Group) -> dict[str, Any]:
    return {
        **{key: getattr(group, key) for key in ("plan", "image", "fallback_seconds", "notes", "user_data")},
        "pool": group.pools[0],
        "pools": group.pools[1:],
        "availability": group.availability_class,
        "preemption": group.preemption or Policy.DELETE,
        "ssh_keys": "\n".join(group.ssh_keys),
    }
