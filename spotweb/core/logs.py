"""One log line per record, as text or JSON, with secrets blanked."""

import logging
import re
from datetime import UTC, datetime

import orjson

SECRETS = re.compile(
    r"(?<=\bsp[wgmi]_)[\w-]{20,}"  # tokens, metadata URLs and invitations
    r"|(?<=\bwhsec_)[\w+/=]+"
    r"|(?<=/reset/key/)[^/\s]+"
    r"|(?<=/confirm-email/)[^/\s]+"
    r"|(?<=://)[^/@\s]*:[^/@\s]+(?=@)"  # the password in a URL
)


class Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self.as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "at": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": SECRETS.sub("[hidden]", super().format(record)),
        }
        return orjson.dumps(line).decode() if self.as_json else " ".join(line.values())
