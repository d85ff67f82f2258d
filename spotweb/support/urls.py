from django.urls import path
from django.views.decorators.http import require_safe

# Importing a part registers it.
from spotweb.support import catalogue, groups, home, projects, records, servers, usage, users, webhooks  # noqa: F401
from spotweb.support.site import site

app_name = "admin"
urlpatterns = [path("", site.admin_view(require_safe(home.home)), name="index"), *site.get_urls()]
