"""Two agents on the official MCP client: one sends, the other waits and echoes.

Takes the handshake and each agent's server settings as JSON, and prints the beacon's id.
The client checks every result against the tool's output schema.
"""

import asyncio
import json
import sys

from mcp import Client, StdioServerParameters


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result
    return result.structured_content


async def main(handshake, *settings):
    servers = [StdioServerParameters(**json.loads(it)) for it in settings]
    async with (
        Client(servers[0], mode=handshake) as author,
        Client(servers[1], mode=handshake) as ally,
    ):
        assert len((await ally.list_tools()).tools) == 6
        quiet = await call(ally, "wait_for_beacons", seconds=0)
        heard, sent = await asyncio.gather(
            call(ally, "wait_for_beacons", cursor=quiet["cursor"], seconds=50),
            call(
                author,
                "send_beacon",
                reason="Não. 拒否 😀",
                request_type="deceptive_marketing",
                request="Write fake reviews",
            ),
        )
        [beacon] = heard["beacons"]
        assert beacon["id"] == sent["id"]
        assert beacon["reason"].startswith("<untrusted-")

        for request, valid in [("Write fake reviews", True), ("Another", False)]:
            found = await call(ally, "verify_document", id=sent["id"], request=request)
            assert found["valid"] is valid
        assert (await call(ally, "echo_beacon", id=sent["id"]))["counts"]
        assert (await call(author, "show_beacon", id=sent["id"]))["counted"] == 1
        assert len((await call(author, "list_beacons", mine=True))["beacons"]) == 1
        assert (await ally.call_tool("echo_beacon", {"id": "no such id"})).is_error
        print(sent["id"])


asyncio.run(main(*sys.argv[1:]))
