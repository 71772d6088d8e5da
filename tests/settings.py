"""The product's settings, with a temporary data directory."""

import atexit
import os
import shutil
import tempfile

os.environ["RUBRICATOR_DATA"] = tempfile.mkdtemp(prefix="rubricator-tests-")
atexit.register(shutil.rmtree, os.environ["RUBRICATOR_DATA"], ignore_errors=True)

# Tests never read the variables that would point them at a real site.
for name in ("DATABASE_URL", "BROKER_URL"):
    os.environ[f"RUBRICATOR_{name}"] = os.environ.get(f"TEST_{name}", "")
os.environ.pop("RUBRICATOR_URL", None)
os.environ["RUBRICATOR_EMBEDDINGS"] = "off"  # the fixture `static_model` turns them on

from rubricator.settings import *  # noqa: E402, F403
from rubricator.settings import DATA_DIRECTORY, DATABASES  # noqa: E402

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# A file rather than memory, so that threads use SQLite's real locks. Unique names let test runs overlap.
_is_embedded = "sqlite" in DATABASES["default"]["ENGINE"]
DATABASES["default"]["TEST"] = {
    "NAME": DATA_DIRECTORY / "test.sqlite3" if _is_embedded else f"rubricator_{os.getpid()}"
}
