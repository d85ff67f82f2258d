from typing import Any

from allauth.mfa.models import Authenticator
from django.core.management import CommandError, CommandParser

from spotweb.api.models import Reply
from spotweb.core.database import exclusive
from spotweb.groups.models import Group
from spotweb.notify.models import Letter
from spotweb.runtime import keys, preflight
from spotweb.runtime.management.base import SpotwebCommand
from spotweb.servers.models import Server
from spotweb.webhooks.models import Webhook


class Command(SpotwebCommand):
    help = (
        "Go on with a new secret key after the old one was lost. Stop every process first. What only the old key "
        "could read is discarded: webhooks, two-factor sign-in, user data and unsent account mail."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--discard-secrets", action="store_true", help="confirm that you want this")

    def handle(self, *args: Any, discard_secrets: bool, **options: Any) -> None:
        preflight.require_database()
        if keys.is_ours():
            raise CommandError("This is already the database's key. Nothing was changed.")
        if not discard_secrets:
            raise CommandError(f"{self.help} Confirm with --discard-secrets.")
        with exclusive():
            webhooks = Webhook.objects.exclude(state=Webhook.State.DELETED).update(
                state=Webhook.State.DELETED, sealed_url="", sealed_secret="", sealed_old_secret=""
            )
            users = Authenticator.objects.values("user").distinct().count()
            Authenticator.objects.all().delete()
            servers = Server.objects.exclude(sealed_user_data="").update(sealed_user_data="")
            groups = Group.objects.exclude(sealed_user_data="").update(sealed_user_data="")
            Letter.objects.exclude(sealed_message="").delete()
            Reply.objects.all().delete()
            keys.adopt()
        self.stdout.write(
            f"This key is now the database's. Discarded: webhooks {webhooks}, users' two-factor sign-in {users}, "
            f"servers' user data {servers}, groups' user data {groups}."
        )
