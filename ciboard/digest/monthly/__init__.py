"""The monthly report, for whoever pays: as a page, a mail and JSON."""
