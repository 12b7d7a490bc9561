"""Two periods or branches side by side, with real changes set apart from noise."""
