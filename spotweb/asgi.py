import os

from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "spotweb.settings")
django = get_wsgi_application()

# These import models, which Django has only now set up.
from spotweb.compat import metadata  # noqa: E402
from spotweb.lane.app import Lane  # noqa: E402

application = Lane(django, metadata.answer)
