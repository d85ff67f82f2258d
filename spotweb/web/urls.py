from django.contrib.auth.decorators import login_required
from django.urls import URLPattern, URLResolver, include, path

from spotweb.web import (
    actions,
    create,
    groups,
    language,
    members,
    overview,
    preemptions,
    server_list,
    server_page,
    tokens,
    usage,
    webhooks,
)
from spotweb.web.pages import page

server = [
    path("runs/<int:number>", server_page.show, name="run"),
    path("policy", server_page.policy, name="server-policy"),
    path("notes", server_page.notes, name="server-notes"),
    *(path(action.value, actions.one, {"action": action}, name=f"server-{action}") for action in actions.VERBS),
]
project: list[URLPattern | URLResolver] = [
    path("", overview.overview, name="overview"),
    path("activity", overview.activity, name="activity"),
    path("servers", server_list.servers, name="servers"),
    path("servers/new", create.create, name="create"),
    path("servers/new/preview", create.preview, name="create-preview"),
    *(
        path(f"servers/ticked/{action}", actions.ticked, {"action": action}, name=f"ticked-{action}")
        for action in actions.BULK
    ),
    path("servers/<slug:server_id>", server_page.show, name="server"),
    path("servers/<slug:server_id>/", include(server)),
    path("preemptions", preemptions.show, name="preemptions"),
    path("preemptions.csv", preemptions.export, name="preemptions-csv"),
    path("members", members.show, name="members"),
    path("members/invite", members.invite, name="invite"),
    path("members/<int:number>/role", members.change_role, name="change-role"),
    path("members/<int:number>/remove", members.remove, name="remove-member"),
    path("members/invitations/<int:number>/withdraw", members.withdraw, name="withdraw"),
    path("tokens", tokens.show, name="tokens"),
    path("tokens/new", tokens.issue, name="new-token"),
    path("tokens/<int:number>/revoke", tokens.revoke, name="revoke-token"),
]
urlpatterns = [
    path("", login_required(page(overview.home)), name="home"),
    path("accounts/", include("allauth.urls")),
    path("language", language.switch, name="language"),
    path("invitations/<slug:secret>", members.join, name="invitation"),
    path("p/<slug:project>/", include(project)),
    *groups.urlpatterns,
    *usage.urlpatterns,
    *webhooks.urlpatterns,
]
