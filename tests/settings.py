"""The product's settings, cut off from the developer's own data, token and services.

TEST_DATABASE_URL runs the suite on Postgres instead of SQLite.
"""

import atexit
import os
import shutil
import tempfile

for _name in list(os.environ):
    if _name.startswith(("CIBOARD_", "GITHUB_", "DATABASE_URL", "REDIS_URL", "EMAIL_URL")):
        del os.environ[_name]
_home = tempfile.mkdtemp(prefix="ciboard-test-")
atexit.register(shutil.rmtree, _home, ignore_errors=True)
os.environ |= {
    "CIBOARD_HOME": _home,
    "CIBOARD_SECRET_KEY": "only-for-tests-" + "0123456789" * 5,
    "CIBOARD_REQUESTS_PER_MINUTE": "0",
    # No server can listen on port 0, so a test that forgets its stand-in fails instead of reaching GitHub.
    "GITHUB_API_URL": "http://127.0.0.1:0",
}
if _url := os.environ.get("TEST_DATABASE_URL"):
    os.environ["DATABASE_URL"] = _url

from ciboard.settings import *  # noqa: E402, F403
from ciboard.settings import DATABASES  # noqa: E402

# On disk, as in use: an in-memory SQLite database locks differently.
DATABASES["default"]["TEST"] = {"NAME": f"ciboard_test_{os.getpid()}" if _url else f"{_home}/test.sqlite3"}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
