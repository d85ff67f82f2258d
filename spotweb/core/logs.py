"""Log lines, as text or JSON, with secrets blanked."""

import logging
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import orjson

SECRETS = re.compile(
    r"(?<=\bsp[wgmi]_)[\w-]{20,}"  # tokens, metadata URLs and invitations
    r"|(?<=\bwhsec_)[\w+/=]+"
    r"|(?<=/reset/key/)[^/\s]+"
    r"|(?<=/confirm-email/)[^/\s]+"
    r"|(?<=\bpassword=)[^&\s]+"
    r"|(?<=://)[^/@\s]*:[^/\s]+(?=@)"  # the password in a URL
)


class Formatter(logging.Formatter):
    """A record with `extra={"rows": […]}` becomes one line per row, with the row's fields.

    That is some twenty times cheaper than a record each. Rows are not searched for secrets, so they must
    hold only names, ids, numbers and times.
    """

    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self.as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        message = super().format(record).encode(errors="backslashreplace").decode()
        head = {
            "at": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": SECRETS.sub("[hidden]", message),
        }
        rows: list[Mapping[str, Any]] = getattr(record, "rows", [{}])
        if self.as_json:
            return b"\n".join(orjson.dumps({**head, **row}) for row in rows).decode()
        # Indented, so that text from outside cannot pass for a line of its own.
        start = "\n  ".join(" ".join(head.values()).splitlines())
        return "\n".join(start + "".join(f" {key}={value}" for key, value in row.items()) for row in rows)


class Outage:
    """For a loop that retries: logs when something stops working and when it is back, and not each try between."""

    def __init__(self, logger: logging.Logger, what: str) -> None:
        self._logger, self._what = logger, what
        self._ongoing = False

    def failed(self, error: BaseException) -> None:
        if not self._ongoing:
            self._logger.error("%s failed, and will be tried again: %s", self._what, error)
        self._ongoing = True

    def worked(self) -> None:
        if self._ongoing:
            self._logger.info("%s works again", self._what)
        self._ongoing = False
