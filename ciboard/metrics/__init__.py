"""One module per question. Each reads the rollups and returns typed results."""
