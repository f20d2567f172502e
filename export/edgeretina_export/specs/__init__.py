"""Each network, declared once: what it sees, the graphs around it, and what it gives."""
