from typing import Any, ClassVar, Self

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from spotweb.core.names import validate_label


class Role(models.TextChoices):
    VIEWER = "viewer", _("Viewer")
    MEMBER = "member", _("Member")
    OWNER = "owner", _("Owner")


class StaffRole(models.TextChoices):
    SUPPORT = "support", _("Support")
    OPERATOR = "operator", _("Operator")


class User(AbstractBaseUser):
    """Known by an email address, which is kept in lower case."""

    email = models.EmailField(_("email"), unique=True)
    staff_role = models.CharField(_("staff role"), max_length=8, choices=StaffRole, blank=True)
    is_active = models.BooleanField(_("active"), default=True)
    language = models.CharField(_("language"), max_length=10, blank=True)
    created_at = models.DateTimeField(_("created"), default=timezone.now)

    objects: ClassVar[BaseUserManager[Self]] = BaseUserManager()

    USERNAME_FIELD = "email"

    @property
    def is_staff(self) -> bool:
        return bool(self.staff_role)

    # The admin asks for Django's permissions. Rights come from `access` instead.
    def has_perm(self, perm: str, obj: Any = None) -> bool:
        return False

    def has_module_perms(self, app_label: str) -> bool:
        return self.is_staff


class Project(models.Model):
    name = models.CharField(_("name"), max_length=63, unique=True, validators=[validate_label])
    spot_quota = models.PositiveIntegerField(_("spot quota"), default=100)
    standard_quota = models.PositiveIntegerField(_("standard quota"), default=20)
    vcpu_quota = models.PositiveIntegerField(_("vCPU quota"), null=True, blank=True)
    gpu_quota = models.PositiveIntegerField(_("GPU quota"), null=True, blank=True)
    #: Its servers keep running and can be stopped or deleted, but nothing is created, started or promoted.
    suspended = models.BooleanField(_("suspended"), default=False)
    created_at = models.DateTimeField(_("created"), default=timezone.now)

    def __str__(self) -> str:
        return self.name


class Membership(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    project = models.ForeignKey(Project, models.CASCADE, related_name="memberships")
    role = models.CharField(_("role"), max_length=8, choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "project"], name="one_role_per_project")]


class Invitation(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="invitations")
    email = models.EmailField(_("email"))
    role = models.CharField(_("role"), max_length=8, choices=Role)
    digest = models.CharField(max_length=64, unique=True)
    #: It is withdrawn when they stop being an owner.
    invited_by = models.ForeignKey(User, models.CASCADE, null=True, related_name="sent_invitations")
    expires_at = models.DateTimeField(_("expires"))

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "email"], name="one_invitation_per_address")]


class Token(models.Model):
    """Only its digest is kept. A project token hangs on a membership, so it goes when that does."""

    class Kind(models.TextChoices):
        PROJECT = "project"
        STAFF = "staff"
        GUEST = "guest"
        METADATA = "metadata"

    kind = models.CharField(max_length=8, choices=Kind)
    digest = models.CharField(max_length=64, unique=True)
    name = models.CharField(_("name"), max_length=100, blank=True)
    #: The secret's last characters, to tell tokens apart.
    hint = models.CharField(max_length=4, blank=True)
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="tokens")
    membership = models.ForeignKey(Membership, models.CASCADE, null=True, related_name="tokens")
    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="tokens")
    server_id = models.CharField(max_length=20, blank=True)
    read_only = models.BooleanField(_("read-only"), default=False)
    created_at = models.DateTimeField(_("created"), default=timezone.now)
    expires_at = models.DateTimeField(_("expires"), null=True)
    last_used_at = models.DateTimeField(_("last used"), null=True)

    class Meta:
        constraints = [
            models.CheckConstraint(
                name="token_has_one_scope",
                condition=Q(kind="project", user__isnull=False, membership__isnull=False, project__isnull=False)
                | Q(kind="staff", user__isnull=False, project__isnull=True)
                | Q(kind__in=["guest", "metadata"], project__isnull=False, server_id__gt=""),
            )
        ]
