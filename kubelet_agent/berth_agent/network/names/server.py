"""The node's DNS server: `python -m ... IP ZONE`. It ends when that file is deleted.

It is a process of its own, so names resolve while no agent runs, and no flood of questions holds up an agent.
"""

import asyncio
import contextlib
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import dns.asyncquery
import dns.exception
import dns.message
import dns.name
import dns.opcode
import dns.rcode
import dns.rdataclass

from berth_agent.network.names import answers, resolvers
from berth_agent.network.names.zone import Zone

PORT = 53
# What fits in one packet on any usual path, and the limit of TCP's length field.
_UDP_BYTES, _PLAIN_UDP_BYTES, _TCP_BYTES = 1232, 512, 65535
_UPSTREAM_SECONDS, _IDLE_SECONDS, _WATCH_SECONDS = 2, 10, 0.2
# Of one client: questions that wait for the node's resolvers, and connections.
_MOST_AT_ONCE = 100


class Server(asyncio.DatagramProtocol):
    def __init__(self, ip: str, zone: Zone) -> None:
        self._ip, self._zone, self._busy = ip, zone, Counter[str]()
        self._tasks: set[asyncio.Task[None]] = set()

    async def serve(self, file: Path) -> None:
        """Serve until `file` is deleted.

        The port is shared with the server of an earlier agent, so no query goes unanswered in between.
        """
        address = self._ip, PORT
        self._udp, _ = await asyncio.get_running_loop().create_datagram_endpoint(
            lambda: self, address, reuse_port=True
        )
        async with await asyncio.start_server(self._serve_tcp, *address, reuse_port=True):
            print("listening", flush=True)
            while file.exists():
                await asyncio.sleep(_WATCH_SECONDS)
            sys.exit()

    def datagram_received(self, data: bytes, client: tuple[str, int]) -> None:
        async def reply() -> None:
            if answer := await self._answer(data, client[0], is_udp=True):
                self._udp.sendto(answer, client)

        if self._zone.serves(client[0]):
            self._tasks.add(task := asyncio.create_task(reply()))
            task.add_done_callback(self._tasks.discard)

    async def _serve_tcp(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        client = (writer.get_extra_info("peername") or [""])[0]
        ended = contextlib.suppress(OSError, EOFError)
        with contextlib.closing(writer), ended, self._counted(client) as has_room:
            while has_room and self._zone.serves(client):
                async with asyncio.timeout(_IDLE_SECONDS):
                    data = await reader.readexactly(int.from_bytes(await reader.readexactly(2)))
                    if not (answer := await self._answer(data, client, is_udp=False)):
                        return
                    writer.write(len(answer).to_bytes(2) + answer)
                    await writer.drain()

    @contextlib.contextmanager
    def _counted(self, client: str) -> Iterator[bool]:
        self._busy[client] += 1
        try:
            yield self._busy[client] <= _MOST_AT_ONCE
        finally:
            self._busy -= Counter([client])

    async def _answer(self, data: bytes, client: str, is_udp: bool) -> bytes | None:
        try:
            query = dns.message.from_wire(data)
            # Padding is only for encrypted transports, and would take the room of answers.
            response = dns.message.make_response(
                query, recursion_available=True, our_payload=_UDP_BYTES, pad=0
            )
        except (dns.exception.DNSException, ValueError):
            return answers.format_error(data)
        try:
            if query.edns > 0:
                response.set_rcode(dns.rcode.BADVERS)
            elif query.opcode() != dns.opcode.QUERY or [q.rdclass for q in query.question] != [
                dns.rdataclass.IN
            ]:
                response.set_rcode(dns.rcode.NOTIMP)
            elif outside := answers.fill(response, self._zone):
                with self._counted(client) as has_room:
                    await self._forward(response, outside, has_room)
        except dns.exception.DNSException:
            response.set_rcode(dns.rcode.SERVFAIL)
        room = min(max(query.payload, _PLAIN_UDP_BYTES), _UDP_BYTES) if is_udp else _TCP_BYTES
        return answers.packed(response, room, is_udp)

    async def _forward(self, response: dns.message.Message, name: dns.name.Name, has_room: bool) -> None:
        query = dns.message.make_query(name, response.question[0].rdtype, use_edns=0, payload=_UDP_BYTES)
        # With none listed, the C library asks the machine itself.
        servers = resolvers.of_node(host_network=True).servers or ["127.0.0.1"]
        response.set_rcode(dns.rcode.SERVFAIL)
        for server in (each for each in servers if has_room and each != self._ip):
            with contextlib.suppress(dns.exception.DNSException, OSError, EOFError, ValueError):
                reply, _ = await dns.asyncquery.udp_with_fallback(
                    query, server, _UPSTREAM_SECONDS, ignore_unexpected=True, ignore_errors=True
                )
                if reply.rcode() in (dns.rcode.NOERROR, dns.rcode.NXDOMAIN):
                    response.set_rcode(reply.rcode())
                    response.answer += reply.answer
                    response.authority += reply.authority
                    return


if __name__ == "__main__":
    try:
        asyncio.run(Server(sys.argv[1], Zone(Path(sys.argv[2]))).serve(Path(sys.argv[2])))
    except OSError as error:
        print(error.strerror, flush=True)
