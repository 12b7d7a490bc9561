"""One command per measurement: `python -m benchmarks.NAME --help`."""
