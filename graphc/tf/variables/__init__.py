"""Variables, scopes, initialisers and gradients."""
