"""Neural network, image and random ops."""
