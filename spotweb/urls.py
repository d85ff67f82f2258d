from django.urls import include, path, re_path

from spotweb.api import agent
from spotweb.runtime import health, metrics

urlpatterns = [
    re_path(r"^livez/?$", health.livez),
    re_path(r"^healthz/?$", health.healthz),
    re_path(r"^metrics/?$", metrics.metrics),
    path("agent/<str:name>", agent.download, name="agent"),
    path("", include("spotweb.compat.urls")),
    path("api/v2/", include("spotweb.api.urls")),
    path("admin/", include("spotweb.support.urls")),
    path("", include("spotweb.web.urls")),
]
