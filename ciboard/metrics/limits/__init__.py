"""The evidence behind advice on time limits: why jobs timed out, which are growing, and what limit would fit."""
