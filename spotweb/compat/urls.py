from django.urls import include, path, re_path

from spotweb.compat.metadata.approvals import Approvals

urlpatterns = [
    path("ecs/v2/", include("spotweb.compat.ecs.views")),
    path("ibm/v1/", include("spotweb.compat.ibm.views")),
    re_path(r"^meta/(?P<secret>[^/]+)/+metadata/scheduledevents/*$", Approvals.as_view({"post": "create"})),
]
