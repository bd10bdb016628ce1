"""Ray, imported with settings under which it contacts nothing but the cluster's own addresses."""

from __future__ import annotations

import os
from typing import Any

from graphc.runtime import extras

ACTOR_NAMESPACE = "graphc"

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
    # A client takes two.
    "RAY_CLIENT_SERVER_MAX_THREADS": "4096",
}
# The user's own settings come first.
_DEFAULTS = {
    "RAY_AUTH_MODE": "token",
    # A server that comes back has lost its sessions, so there is nothing to resume.
    "RAY_CLIENT_RECONNECT_GRACE_PERIOD": "0",
    # Tensors only pass through the object store.
    "RAY_DEFAULT_OBJECT_STORE_MAX_MEMORY_BYTES": str(2**30),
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
