from allauth.account.models import EmailAddress
from django.contrib.auth.hashers import make_password
from django.db import transaction

from spotweb.accounts.models import User


@transaction.atomic
def create(email: str, password_hash: str | None, staff_role: str = "") -> User:
    """A user whose address counts as verified. With no password, they set one by the reset mail.

    Callers hash it first: that is slow by design, and under the write lock it would hold up every deadline.
    """
    user = User(email=email.lower(), password=password_hash or make_password(None), staff_role=staff_role)
    user.save()
    EmailAddress.objects.create(user=user, email=user.email, verified=True, primary=True)
    return user
