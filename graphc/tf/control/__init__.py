"""Control flow and assertions."""
