import os

from a2wsgi import WSGIMiddleware
from django.core.wsgi import get_wsgi_application

from spotweb.lane.gate import Gate

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "spotweb.settings")

# Django's WSGI handler on a fixed pool of threads is faster than its ASGI one, and bounds database connections.
application = Gate(WSGIMiddleware(get_wsgi_application(), workers=6))  # type: ignore[arg-type]
