"""Commands for the reader to copy."""

import json
import shlex
from typing import Any

from django.conf import settings
from django.urls import reverse


def curl(path: str, body: dict[str, Any] | None = None) -> str:
    lines = [f"curl {shlex.quote(f'{settings.BASE_URL}/api/v2/{path}')}", '-H "Authorization: Bearer $SPOTWEB_TOKEN"']
    if body is not None:
        lines += ['-H "Content-Type: application/json"', f"-d {shlex.quote(json.dumps(body, ensure_ascii=False))}"]
    return " \\\n  ".join(lines)


def agent() -> str:
    download = settings.BASE_URL + reverse("agent", args=["spotweb-agent"])
    return f"curl -fsSO {download}\npython3 spotweb-agent watch --hook ./save-my-work.sh"


def join_project(email: str) -> str:
    return f"spotweb adduser {shlex.quote(email)} --project my-project"
