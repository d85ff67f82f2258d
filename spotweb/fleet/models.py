"""The inventory. Entries are retired, never removed, because the record of each server names them."""

import secrets
from decimal import Decimal

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from spotweb import drivers
from spotweb.core.names import validate_inventory_name
from spotweb.drivers.base import Driver
from spotweb.fleet.size import Size

AT_LEAST_ONE = [MinValueValidator(1)]
AT_MOST_A_DAY = [MaxValueValidator(86_400)]
PRICE = [MinValueValidator(Decimal(0))]


class Entry(models.Model):
    #: Kept in lower case.
    name = models.CharField(_("name"), max_length=63, unique=True, validators=[validate_inventory_name])
    #: Takes no new servers. Those it has are unaffected.
    retired = models.BooleanField(_("retired"), default=False)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.name


class Sized(models.Model):
    vcpus = models.PositiveIntegerField(_("vCPUs"), validators=AT_LEAST_ONE)
    memory_mib = models.PositiveIntegerField(_("memory (MiB)"), validators=AT_LEAST_ONE)
    gpus = models.PositiveIntegerField(_("GPUs"), default=0)

    class Meta:
        abstract = True

    @property
    def size(self) -> Size:
        return Size(self.vcpus, self.memory_mib, self.gpus)


class Pool(Entry):
    notice_seconds = models.PositiveIntegerField(_("notice (s)"), default=120, validators=AT_MOST_A_DAY)
    grace_seconds = models.PositiveIntegerField(_("grace (s)"), default=30, validators=AT_MOST_A_DAY)
    stop_seconds = models.PositiveIntegerField(_("stop time (s)"), default=120, validators=AT_LEAST_ONE + AT_MOST_A_DAY)
    default = models.BooleanField(_("default"), default=False)

    class Meta:
        #: A request that names no pool gets the first.
        ordering = ["-default", "id"]

    @property
    def host_labels(self) -> list[str]:
        """The cautions of its hosts' drivers, such as "simulated"."""
        return sorted({host.label for host in self.hosts.all() if not host.retired} - {""})


def new_owner_mark() -> str:
    return secrets.token_hex(8)


class Host(Entry, Sized):
    pool = models.ForeignKey(Pool, models.PROTECT, related_name="hosts", verbose_name=_("pool"))
    driver = models.CharField(_("driver"), max_length=200)
    #: None if the disk is not a limit.
    disk_gib = models.PositiveIntegerField(_("disk (GiB)"), null=True, blank=True)
    options = models.JSONField(_("driver options"), default=dict, blank=True)
    #: For a local driver, the one machine whose workers can reach the guests.
    machine = models.CharField(_("machine"), max_length=63, blank=True, validators=[validate_inventory_name])
    owner_mark = models.CharField(max_length=16, default=new_owner_mark, editable=False)

    cordoned = models.BooleanField(_("cordoned"), default=False)
    lost = models.BooleanField(_("lost"), default=False)
    #: Why it cannot be reached, or "" if it can.
    unreachable = models.TextField(_("unreachable"), blank=True)
    #: Ids of guests that are running although spotweb no longer expects them.
    strays = models.JSONField(_("unexpected guests"), default=list, blank=True)

    @property
    def driver_class(self) -> type[Driver]:
        return drivers.find(self.driver)

    @property
    def label(self) -> str:
        """Its driver's caution. A retired host's driver may be gone, and its servers' records must still open."""
        try:
            return self.driver_class.label
        except LookupError:
            return str(_("driver cannot be loaded"))

    @property
    def has_guests(self) -> bool:
        try:
            return self.driver_class.has_guests
        except LookupError:
            return True

    @property
    def takes_servers(self) -> bool:
        return not (self.cordoned or self.lost or self.unreachable)

    def can_boot(self, image: Image) -> bool:
        key = self.driver_class.image_key
        return key is None or key in image.spec


class Plan(Entry, Sized):
    disk_gib = models.PositiveIntegerField(_("disk (GiB)"), default=10)
    hourly_price = models.DecimalField(_("hourly price"), max_digits=14, decimal_places=6, validators=PRICE)
    spot_hourly_price = models.DecimalField(_("spot hourly price"), max_digits=14, decimal_places=6, validators=PRICE)


class Image(Entry):
    description = models.CharField(_("description"), max_length=200, blank=True)
    #: What drivers boot: `command`, or `path` and optionally `kernel`, `initrd` and `kernel_args`. For staff only.
    spec = models.JSONField(_("definition"), default=dict, blank=True)
