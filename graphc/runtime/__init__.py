"""Loading generated code and running it."""
