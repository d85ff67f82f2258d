from django.http import HttpResponseNotFound
from django.urls import include, path

urlpatterns = [
    path("accounts/", include("allauth.urls")),
    path("p/<slug:project>/servers/<slug:server_id>", HttpResponseNotFound, name="server"),
    path("invitations/<slug:secret>", HttpResponseNotFound, name="invitation"),
]
