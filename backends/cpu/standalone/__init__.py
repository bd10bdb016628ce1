"""Code that C calls, with no Python beside it: what stands round `run` in an exported library."""
