"""One photo through a bundle, and its outputs under their names."""
