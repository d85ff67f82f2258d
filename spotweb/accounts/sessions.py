"""Browser sessions, kept under a digest of their key, so that a copy of the database signs nobody in."""

from typing import Any

from django.contrib.sessions.backends import db
from django.utils import timezone

from spotweb.accounts import tokens


def stored_key(key: str) -> str:
    return tokens.digest(key)[:40]


class SessionStore(db.SessionStore):
    def exists(self, session_key: str) -> bool:
        return super().exists(stored_key(session_key))

    def delete(self, session_key: str | None = None) -> None:
        if key := session_key or self.session_key:
            super().delete(stored_key(key))

    def create_model_instance(self, data: dict[str, Any]) -> Any:
        session = super().create_model_instance(data)
        session.session_key = stored_key(session.session_key)
        return session

    def _get_session_from_db(self) -> Any:
        live = self.model.objects.filter(expire_date__gt=timezone.now())
        session = live.filter(session_key=stored_key(self.session_key or "")).first()
        if session is None:
            self._session_key = None
        return session
