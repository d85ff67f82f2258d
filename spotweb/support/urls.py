from spotweb.support import groups, usage, webhooks  # noqa: F401 (importing a part registers it)
from spotweb.support.site import site

urlpatterns = site.get_urls()
app_name = "admin"
