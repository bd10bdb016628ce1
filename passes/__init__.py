"""IR to IR. `catalog` names the passes, and `graphc.compiler` puts them in order."""
