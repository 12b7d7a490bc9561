"""How secrets are stored."""

import hashlib


def digest(secret: str) -> str:
    """A fast hash is enough: tokens and links hold 256 random bits, so there is nothing to guess."""
    return hashlib.sha256(secret.encode(errors="backslashreplace")).hexdigest()
