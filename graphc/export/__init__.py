"""Libraries compiled ahead of time: writing them, and loading them into Python."""
