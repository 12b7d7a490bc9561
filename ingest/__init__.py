"""GitHub to facts. Imports nothing from ciboard."""
