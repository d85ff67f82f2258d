from django.http import HttpResponseNotFound
from django.urls import include, path

from spotweb.web import groups, usage, webhooks

urlpatterns = [
    path("accounts/", include("allauth.urls")),
    path("language", HttpResponseNotFound, name="language"),
    path("p/<slug:project>/", HttpResponseNotFound, name="overview"),
    path("p/<slug:project>/servers", HttpResponseNotFound, name="servers"),
    path("p/<slug:project>/servers/<slug:server_id>", HttpResponseNotFound, name="server"),
    path("invitations/<slug:secret>", HttpResponseNotFound, name="invitation"),
    *groups.urlpatterns,
    *usage.urlpatterns,
    *webhooks.urlpatterns,
]
