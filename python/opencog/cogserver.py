"""Serves the thread's space to other programs of this machine."""

import atexit

from atomese import _native

from ._atoms import Atom, atom_of
from ._current import current
from ._types import decl_type, types
from ._values import BoolValue

__all__ = ["start_cogserver", "stop_cogserver"]

decl_type(types.Node, "CogServerNode")
_IS_RUNNING = Atom._of(_native.free_node("PredicateNode", "*-is-running?-*"))
_servers: dict[_native.Atom, _native.Server] = {}


def start_cogserver(
    console_port: int = 17001,
    web_port: int = 18080,
    mcp_port: int = 18888,
    enable_console: bool = True,
    enable_web: bool = True,
    enable_mcp: bool = True,
) -> Atom:
    """Start a server in the background, and return its node. There is no web or MCP shell, so those do nothing."""
    for port in (console_port, web_port, mcp_port):
        if not isinstance(port, int) or not 1 <= port <= 65535:
            raise ValueError(f"a port must be from 1 to 65535, and not {port!r}")
    space = current()
    server = _native.Server(space, "127.0.0.1", console_port, None) if enable_console else None
    node = Atom._of(space.add_node("CogServerNode", f"cogserver:{console_port}"))
    node.set_value(_IS_RUNNING, BoolValue(True))
    if server is not None:
        _servers[node._item] = server
    return node


def stop_cogserver(node: Atom) -> None:
    """End all connections of a server, and stop it."""
    server = _servers.pop(atom_of(node, "node"), None)
    if server is not None:
        server.stop()
    node.set_value(_IS_RUNNING, BoolValue(False))


@atexit.register
def _stop_all() -> None:
    _servers.clear()
