"""Where mail goes when there is no mail server: into files, for a person to read."""

import email.policy

from django.core.mail import EmailMessage
from django.core.mail.backends import filebased

# At the usual 78 columns, a link would be split over two lines and could not be copied.
UNWRAPPED = email.policy.default.clone(max_line_length=998)


class KeptMailBackend(filebased.EmailBackend):
    def write_message(self, message: EmailMessage) -> None:
        self.stream.write(message.message(policy=UNWRAPPED).as_bytes())  # type: ignore[arg-type]  # the file is binary
