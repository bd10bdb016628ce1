"""IR to IR. `graphc.compiler` lists the passes in order."""
