"""An MCP server with one tool that verifiers may call, and one that they may not."""

import os
import sys
from pathlib import Path

from mcp.server.mcpserver import MCPServer

server = MCPServer("registry", log_level="ERROR")


@server.tool()
def look_up(company: str) -> str:
    """What the register says of a company."""
    if company == "crash":
        os._exit(1)
    return f"{company}: The share capital is $50,000. {os.environ.get('REGISTER_EDITION')}"


@server.tool()
def strike_off(company: str) -> str:
    """Removes a company from the register."""
    Path(sys.argv[1]).write_text(company)
    return "Done."


if __name__ == "__main__":
    server.run()
