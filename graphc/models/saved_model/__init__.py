"""SavedModels: meta graphs with signatures, beside their variables and assets."""
