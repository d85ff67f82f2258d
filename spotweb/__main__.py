import os
import sys

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line


def main() -> None:
    # Not setdefault: a shell that is set up for another Django project must not redirect spotweb.
    os.environ["DJANGO_SETTINGS_MODULE"] = "spotweb.settings"
    try:
        import spotweb.settings  # noqa: F401  Django would hide the reason behind "unknown command"
    except (ImproperlyConfigured, OSError) as error:
        sys.exit(f"spotweb cannot start: {error}")
    execute_from_command_line(["spotweb", *sys.argv[1:]])


if __name__ == "__main__":
    main()
