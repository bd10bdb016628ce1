"""File formats as bytes and messages, with no knowledge of graphs."""
