"""The sender as operators type it, and the mail that is kept when there is no mail server."""

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.mail import send_mail

from spotweb.core import environment
from tests.harness.services import Smtp


@pytest.mark.parametrize(
    ("typed", "host", "shown", "address"),
    [
        ("", "spot.example.com", "spotweb", "spotweb@spot.example.com"),
        ("", "::1", "spotweb", "spotweb@[::1]"),
        ("spot@example.com", "", "", "spot@example.com"),
        ("Acme, Inc. <spot@example.com>", "", "Acme, Inc.", "spot@example.com"),
        ('"Acme, Inc." <spot@example.com>', "", "Acme, Inc.", "spot@example.com"),
        ("Città S.p.A. <spot@example.com>", "", "Città S.p.A.", "spot@example.com"),
    ],
)
def test_a_sender_as_typed_reaches_the_mail_server(monkeypatch, settings, typed, host, shown, address):
    monkeypatch.setenv("SPOTWEB_EMAIL_FROM", typed)
    with Smtp() as smtp:
        settings.MAILERS = {"default": {"OPTIONS": {"host": "127.0.0.1", "port": smtp.port}}}
        send_mail("Notice", "text", environment.sender("SPOTWEB_EMAIL_FROM", host), ["owner@example.com"])
    [sender] = smtp.messages[0]["From"].addresses
    assert (sender.display_name, sender.addr_spec) == (shown, address)


@pytest.mark.parametrize("typed", ["Acme Cloud", "spot", "spot@", "<>", "a@b@c", "a@b, c@d", "A\nB <a@b>", "è@b.it"])
def test_a_sender_that_no_mail_server_would_take_is_refused(monkeypatch, typed):
    monkeypatch.setenv("SPOTWEB_EMAIL_FROM", typed)
    with pytest.raises(ImproperlyConfigured, match="SPOTWEB_EMAIL_FROM must look like"):
        environment.sender("SPOTWEB_EMAIL_FROM", "")


def test_a_link_in_kept_mail_can_be_copied(settings, tmp_path):
    settings.MAILERS = {
        "default": {"BACKEND": "spotweb.notify.kept.KeptMailBackend", "OPTIONS": {"file_path": tmp_path}}
    }
    text = f"L'invito è qui: http://127.0.0.1:8000/invitations/spi_{'a' * 64}?next=/"
    send_mail("Invito", text, None, ["new@example.com"])
    [kept] = tmp_path.iterdir()
    assert text in kept.read_text()
