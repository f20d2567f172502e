"""`Screener`, which is what a program calls."""
