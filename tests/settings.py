"""The product's settings in a scratch folder. With TEST_DATABASE=postgres, the tests start a PostgreSQL to run on."""

import atexit
import os
import shutil
import tempfile

from tests.harness.services import Postgres

for name in [name for name in os.environ if name.startswith("SPOTWEB_")]:
    del os.environ[name]
os.environ["SPOTWEB_DATA_DIR"] = tempfile.mkdtemp(prefix="spotweb-test-")
atexit.register(shutil.rmtree, os.environ["SPOTWEB_DATA_DIR"], ignore_errors=True)

if os.environ.get("TEST_DATABASE") == "postgres":
    if "TEST_POSTGRES_URL" not in os.environ:  # parallel test processes share their parent's server
        postgres = Postgres()
        postgres.start()
        atexit.register(postgres.close)
        os.environ["TEST_POSTGRES_URL"] = postgres.new_database()
    os.environ["SPOTWEB_DATABASE_URL"] = os.environ["TEST_POSTGRES_URL"]

from spotweb.settings import *  # noqa: E402, F403
from spotweb.settings import DATA_DIR, DATABASES, MAILERS  # noqa: E402

if "sqlite" in DATABASES["default"]["ENGINE"]:
    DATABASES["default"]["TEST"] = {"NAME": str(DATA_DIR / "test.sqlite3")}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
KEPT_MAIL_DIR = None
MAILERS["transport"] = {"BACKEND": "django.core.mail.backends.locmem.EmailBackend"}
WHITENOISE_AUTOREFRESH = True  # or each test client would first list every static file
