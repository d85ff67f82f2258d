from django.contrib.sessions.backends.db import SessionStore


def clear_sessions() -> None:
    SessionStore.clear_expired()
