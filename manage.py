#!/usr/bin/env python3
"""The `ciboard` command, for a checkout."""

from ciboard.cli import main

if __name__ == "__main__":
    main()
