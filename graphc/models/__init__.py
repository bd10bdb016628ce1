"""Reading and writing graphs in the formats of other tools."""
