"""The allow-listed tools of MCP servers, for verifiers on any thread."""

import json
import os
import re
import sys
import threading
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from recuse.config.judges import McpServer
from recuse.errors import BadInput, RecuseError
from recuse.providers.messages import CallFailed, Json, Tool
from recuse.redaction import read_secret

MAX_PAGES = 50
_INVALID_PARAMS = -32602


class Servers:
    def __init__(self, servers: Mapping[str, McpServer]) -> None:
        self._servers = servers
        self._tools: list[Tool] | None = None
        self._open = ExitStack()
        self._lock = threading.Lock()

    def tools(self) -> list[Tool]:
        """The first call starts the servers. A tool that is not allowed has no entry, so it cannot be called."""
        with self._lock:
            if self._tools is None:
                self._tools = [tool for entry in self._servers.items() for tool in self._connect(*entry)]
            return self._tools

    def close(self) -> None:
        with suppress(Exception):  # a server that has died raises again, and its failure is already reported
            self._open.close()

    def _connect(self, name: str, server: McpServer) -> list[Tool]:
        from anyio.from_thread import start_blocking_portal

        client = _client(name, server)
        portal = self._open.enter_context(start_blocking_portal())
        try:
            self._open.enter_context(portal.wrap_async_context_manager(client))
            offered = portal.call(_listed, client)
        except Exception as error:
            raise RecuseError(f"judging.mcp_servers.{name} cannot be reached: {_first(error)}") from error
        if missing := [tool for tool in server.tools if tool not in offered]:
            raise BadInput(
                f"judging.mcp_servers.{name} has no tool {', '.join(missing)}. It has: {', '.join(offered)}."
            )
        return [
            Tool(
                re.sub(r"[^A-Za-z0-9_-]", "_", f"{name}__{tool}")[:64],
                offered[tool].description or tool,
                offered[tool].input_schema,
                partial(_call, portal, client, name, tool),
            )
            for tool in dict.fromkeys(server.tools)
        ]


def _client(name: str, server: McpServer) -> Any:
    import httpx2
    from mcp import Client, StdioServerParameters
    from mcp.client.stdio import stdio_client
    from mcp.client.streamable_http import streamable_http_client

    wanted = [*server.environment, *filter(None, [server.token_variable])]
    if unset := [variable for variable in wanted if not os.environ.get(variable)]:
        raise BadInput(f"judging.mcp_servers.{name} needs the environment variable {', '.join(unset)}. Set it.")
    transport: Any
    if server.command:
        passed = {variable: os.environ[variable] for variable in server.environment}
        parameters = StdioServerParameters(command=server.command[0], args=server.command[1:], env=passed)
        transport = stdio_client(parameters, errlog=sys.__stderr__ or sys.stderr)
    else:
        headers = {"Authorization": f"Bearer {read_secret(server.token_variable)}"} if server.token_variable else {}
        http = httpx2.AsyncClient(headers=headers, timeout=server.timeout)
        transport = streamable_http_client(str(server.url), http_client=http, keep_open_on_network_error=True)
    return Client(transport, read_timeout_seconds=server.timeout)


async def _listed(client: Any) -> dict[str, Any]:
    tools: dict[str, Any] = {}
    cursor = None
    for _ in range(MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools |= {tool.name: tool for tool in page.tools}
        if (cursor := page.next_cursor) is None:
            break
    return tools


def _call(portal: Any, client: Any, server: str, tool: str, arguments: Json) -> str:
    """An outage fails the check. Told to the model, it would be stored for good as an unverifiable claim."""
    try:
        result = portal.call(client.call_tool, tool, arguments)
    except Exception as error:
        if getattr(error, "code", None) == _INVALID_PARAMS:
            raise ValueError(str(error)) from error
        raise CallFailed("unavailable", f"the MCP server {server} failed on {tool}: {_first(error)}") from error
    text = "\n".join(block.text for block in result.content if block.type == "text")
    if result.is_error:
        raise ValueError(text)
    return text or json.dumps(result.structured_content, ensure_ascii=False)


def _first(error: BaseException) -> str:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else str(error) or repr(error)
