"""Making a network smaller and faster: pruning, int8 and float16."""
