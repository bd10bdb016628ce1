"""The folder that `graphc run` puts on the path of child processes, for its `sitecustomize`."""
