from typing import Any

from django.conf import settings
from django.http import HttpRequest, JsonResponse
from django.urls import re_path
from django.utils.csp import CSP
from django.views.decorators.csp import csp_override
from django.views.decorators.csrf import csrf_exempt
from drf_spectacular.renderers import OpenApiJsonRenderer2
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView
from rest_framework.routers import SimpleRouter

from spotweb.api import catalogue, events, groups, hosts, reclaims, servers, stream, usage, webhooks

router = SimpleRouter()
router.trailing_slash = "/?"
router.register("servers", servers.Servers, "api-server")
router.register("events", events.Events, "api-event")
router.register("groups", groups.Groups, "api-group")
router.register("webhooks", webhooks.Webhooks, "api-webhook")
router.register("usage", usage.Usage, "api-usage")
router.register("reclaims", reclaims.Reclaims, "api-reclaim")
router.register("hosts", hosts.Hosts, "api-host")
router.register("plans", catalogue.Plans, "api-plan")
router.register("pools", catalogue.Pools, "api-pool")
router.register("images", catalogue.Images, "api-image")

PUBLIC: dict[str, Any] = {"authentication_classes": [], "permission_classes": []}
# Swagger UI's page has a style block of its own.
SWAGGER_CSP: dict[str, Any] = {**settings.SECURE_CSP, "style-src": [CSP.SELF, CSP.UNSAFE_INLINE]}


@csrf_exempt
def no_such_path(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"code": "not_found", "message": "There is no such path. See /api/v2/docs."}, status=404)


urlpatterns = [
    *router.urls,
    re_path(r"^events/stream/?$", stream.EventStream.as_view({"get": "stream"}), name="api-event-stream"),
    re_path(
        r"^schema/?$", SpectacularAPIView.as_view(renderer_classes=[OpenApiJsonRenderer2], **PUBLIC), name="schema"
    ),
    re_path(r"^docs/?$", csp_override(SWAGGER_CSP)(SpectacularSwaggerSplitView.as_view(**PUBLIC)), name="api-docs"),
    re_path("", no_such_path),
]
