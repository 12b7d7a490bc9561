"""Sign-in, API tokens, and who may see which repository."""
