"""Serves the guest agent and its systemd units. They hold no secret, so a guest needs no token to fetch them."""

from importlib.resources import files

from django.http import HttpRequest, HttpResponse, HttpResponseNotFound
from django.views.decorators.http import require_safe

TEXT = "text/plain; charset=utf-8"
DOWNLOADS = {
    "spotweb-agent": "agent.py",
    "spotweb-agent.service": "agent_units/spotweb-agent.service",
    "save-on-shutdown.service": "agent_units/save-on-shutdown.service",
}


@require_safe
def download(request: HttpRequest, name: str) -> HttpResponse:
    if name not in DOWNLOADS:
        return HttpResponseNotFound(f"The files here are: {', '.join(DOWNLOADS)}\n", TEXT)
    return HttpResponse(files("spotweb").joinpath(DOWNLOADS[name]).read_bytes(), TEXT)
