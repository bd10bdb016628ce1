"""`python -m graphc`, for where the `graphc` script is not on the path."""

import runpy

if __name__ == "__main__":
    runpy.run_module("graphc.cli", run_name="__main__")
