"""A made-up project with a believable CI history."""
