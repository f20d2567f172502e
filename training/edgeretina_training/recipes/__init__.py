"""The built-in recipes, and their reader."""
