"""Runs a command in a network namespace with only 127.0.0.1, since Ray looks for cloud metadata by itself."""

import os
import socket
import struct
import subprocess
import sys

_UNSHARE = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc", "--map-root-user"]
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


def on_loopback_only(command):
    import pytest

    if sys.platform != "linux" or subprocess.run([*_UNSHARE, "true"], capture_output=True).returncode:
        pytest.skip("Ray and torchrun are tested only inside a network namespace, and none can be made here")
    return [*_UNSHARE, sys.executable, __file__, *command]


if __name__ == "__main__":
    import fcntl

    fcntl.ioctl(socket.socket(), _SET_INTERFACE_FLAGS, struct.pack("16sh22x", b"lo", _UP))
    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
    os.environ["KUBERNETES_SERVICE_HOST"] = "127.0.0.1"  # the only switch for the metadata look-ups
    sys.exit(subprocess.call(sys.argv[1:]))
