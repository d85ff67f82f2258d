from django.apps import AppConfig


class CoreConfig(AppConfig):
    name = "spotweb.core"

    def ready(self) -> None:
        from spotweb.core import sql  # noqa: F401  registers the `among` lookup
