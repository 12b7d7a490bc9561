"""Runs a command with TEST_DATABASE_URL set to a Postgres cluster of its own.

python -m tests.support.on_postgres scripts/test
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.services import Postgres

if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="ciboard-postgres-") as folder:
        postgres = Postgres(Path(folder))
        postgres.start()
        try:
            status = subprocess.call(sys.argv[1:], env=os.environ | {"TEST_DATABASE_URL": postgres.url})
        finally:
            postgres.stop()
    sys.exit(status)
