"""`graphc serve`: TensorFlow Serving's REST and gRPC APIs, for any model file."""
