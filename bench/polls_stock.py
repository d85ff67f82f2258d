"""The same poll as DRF's tutorial would build it, on the same tables. Run as a module, it prints a token."""

# ruff: noqa: E402
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import connection

from spotweb import settings as ours

database = ours.DATABASES["default"]
if "sqlite" not in database["ENGINE"]:
    database = database | {"ENGINE": "django.db.backends.postgresql", "OPTIONS": {}}
settings.configure(
    SECRET_KEY=ours.SECRET_KEY,
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    AUTH_USER_MODEL=ours.AUTH_USER_MODEL,
    DATABASES={"default": database | {"CONN_MAX_AGE": None}},
    INSTALLED_APPS=[
        *(f"django.contrib.{name}" for name in ("auth", "contenttypes", "sessions", "messages")),
        *(f"spotweb.{name}" for name in ("core", "accounts", "events", "fleet", "servers")),
        "rest_framework",
        "rest_framework.authtoken",
    ],
    MIDDLEWARE=[  # those of `startproject`
        "django.middleware.security.SecurityMiddleware",
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.common.CommonMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "django.contrib.messages.middleware.MessageMiddleware",
        "django.middleware.clickjacking.XFrameOptionsMiddleware",
    ],
)
application = get_wsgi_application()

from django.urls import path
from rest_framework import authentication, generics, permissions, serializers
from rest_framework.authtoken.models import Token

from spotweb.accounts.models import Project, User
from spotweb.servers.models import Run, Server
from spotweb.servers.status import TIMES

PROJECT = Project.objects.get().pk


class Status(serializers.ModelSerializer):
    name = serializers.CharField(source="server.name")

    class Meta:
        model = Run
        fields = ["server", "name", "number", "status", *TIMES, "cause", "preemption"]


class StatusView(generics.RetrieveAPIView):
    authentication_classes = [authentication.TokenAuthentication]
    permission_classes = [permissions.IsAuthenticated]
    serializer_class = Status

    def get_object(self):
        server = generics.get_object_or_404(
            Server.objects.select_related("run"), handle=f"{PROJECT}/{self.kwargs['name']}"
        )
        server.run.server = server  # or the serializer would query for it
        return server.run


urlpatterns = [path("api/v2/servers/<name>/spot-status", StatusView.as_view())]

if __name__ == "__main__":
    with connection.schema_editor() as editor:  # spotweb refuses a database that has migrations of others
        editor.create_model(Token)
    print(Token.objects.create(user=User.objects.get(email="owner@example.com")).key)
