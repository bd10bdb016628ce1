"""What all layers and models are built on."""
