from allauth.account.models import EmailAddress
from django.db import transaction

from spotweb.accounts.models import User


@transaction.atomic
def create(email: str, password: str | None, staff_role: str = "") -> User:
    """A user whose address counts as verified. With no password, they set one by the reset mail."""
    user = User(email=email.lower(), staff_role=staff_role)
    user.set_password(password)
    user.save()
    EmailAddress.objects.create(user=user, email=user.email, verified=True, primary=True)
    return user
