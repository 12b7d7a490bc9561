"""Everything that a user stored, as one stream that either database can write and read. See docs/deploying.md."""

from ciboard.archive.exporting import export_archive
from ciboard.archive.importing import import_archive
from ciboard.archive.stream import ArchiveError
from ciboard.archive.tables import summary

__all__ = ["ArchiveError", "export_archive", "import_archive", "summary"]
