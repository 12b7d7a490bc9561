"""Posts a repository's digest, as Markdown, to a chat webhook that takes {"text": ...}.

CIBOARD_URL=... CIBOARD_TOKEN=... CHAT_WEBHOOK_URL=... python3 post_digest.py OWNER/REPO
"""

import json
import os
import sys
from urllib.error import HTTPError
from urllib.request import Request, urlopen


def main(repository: str) -> None:
    url = f"{os.environ['CIBOARD_URL'].rstrip('/')}/api/v1/repos/{repository}/digest?format=markdown"
    try:
        request = Request(url, headers={"Authorization": f"Bearer {os.environ['CIBOARD_TOKEN']}"})
        with urlopen(request, timeout=60) as reply:
            message = json.dumps({"text": reply.read().decode()}).encode()
    except HTTPError as error:
        sys.exit(f"ciboard answered {error.code}: {error.read().decode()}")
    try:
        urlopen(
            Request(os.environ["CHAT_WEBHOOK_URL"], message, {"Content-Type": "application/json"}), timeout=60
        ).close()
    except HTTPError as error:
        sys.exit(f"The webhook answered {error.code}: {error.read().decode()}")
    print(f"Posted the digest of {repository}.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
