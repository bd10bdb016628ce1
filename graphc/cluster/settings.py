"""Ray, imported with settings under which it contacts nothing but the cluster's own addresses."""

from __future__ import annotations

import hmac
import os
import sys
from typing import Any

from graphc.graph import errors
from graphc.runtime import extras

ACTOR_NAMESPACE = "graphc"
# Python functions travel as bytecode, which another version could crash on.
PYTHON = f"Python {sys.version_info.major}.{sys.version_info.minor}"

# For the processes of a server.
SERVER_ENVIRONMENT = {
    # Despite its name, this works on Linux: Ray's processes then take the address that they are
    # given, or else loopback, and none looks for its own by opening a socket to a public resolver.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
    # The kernel, not Ray, decides when a parameter server has taken too much memory.
    "RAY_memory_monitor_refresh_ms": "0",
    # Ray would otherwise hide the GPUs from an actor that has not reserved them.
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
    # Every worker waits for the actor, which Ray would run at a low priority.
    "RAY_worker_niceness": "0",
    # Or glibc would give back the pages of each step's tensors, and fault them in again.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**28),
}
# The user's own settings come first.
_DEFAULTS = {
    "RAY_AUTH_MODE": "token",
    # No tensor passes through the object store.
    "RAY_DEFAULT_OBJECT_STORE_MAX_MEMORY_BYTES": str(2**27),
}


def prepare_environment() -> None:
    extras.require("cluster", "A cluster")
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)


def import_ray() -> Any:
    """Ray reads its settings as it loads. It makes a token if this user has none."""
    prepare_environment()
    import ray
    from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled

    ensure_token_if_auth_enabled(create_token_if_missing=True)
    return ray


def cluster_key() -> bytes:
    """What both ends of a channel must know. It comes from Ray's token, and does not reveal it."""
    token = import_ray()._raylet.AuthenticationTokenLoader.instance().get_raw_token()
    if not token and os.environ["RAY_AUTH_MODE"] == "token":
        message = "Ray has no token. Set RAY_AUTH_MODE=token before the program imports ray"
        raise errors.UnauthenticatedError(None, None, message)
    return hmac.digest(token.encode(), b"graphc channel", "sha256")
