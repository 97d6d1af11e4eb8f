"""Answers a DNS question from the zone."""

import contextlib
import random
import re
from ipaddress import IPv4Address

import dns.exception
import dns.flags
import dns.message
import dns.name
import dns.opcode
import dns.rcode
import dns.rdatatype
import dns.rrset

from berth_agent.network.names.zone import DOMAIN, Record, Zone

TTL = 5
_APEX = dns.name.from_text(DOMAIN)
_SOA = Record(DOMAIN, "SOA", f"ns.dns.{DOMAIN}. hostmaster.{DOMAIN}. 1 7200 1800 86400 {TTL}")
_FIXED = (_SOA, Record(DOMAIN, "NS", f"ns.dns.{DOMAIN}."), Record(f"dns-version.{DOMAIN}", "TXT", '"1.1.0"'))
_POD = re.compile(rf"(?:(?:([^.]+)\.)?[^.]+\.)?pod\.{re.escape(DOMAIN)}")
_HEADER_BYTES = 12
_LONGEST_CHAIN = 8
# No message has room for more.
_MOST_RECORDS = 4000


def fill(response: dns.message.Message, zone: Zone) -> dns.name.Name | None:
    """Add what the zone has. Returns the name, if any, that is left for the node's resolvers."""
    name, type = response.question[0].name, dns.rdatatype.to_text(response.question[0].rdtype)
    for _ in range(_LONGEST_CHAIN):
        text = name.to_text(omit_final_dot=True).lower()
        found, exists = _find(text, zone)
        if not found and not name.is_subdomain(_APEX):
            return name
        response.flags |= dns.flags.AA
        if not (found := [each for each in found if each.type in (type, "CNAME") or type == "ANY"]):
            # Our only other names are those of addresses, in in-addr.arpa and ip6.arpa.
            apex = _APEX if name.is_subdomain(_APEX) else name.split(3)[1]
            response.authority.append(_rrset(apex, [_SOA]))
            if not (exists or zone.has_names_below(text)):
                response.set_rcode(dns.rcode.NXDOMAIN)
            return None
        # Clients mostly take the first.
        same = [each for each in found if each.type == found[0].type]
        response.answer.append(_rrset(name, random.sample(same, min(len(same), _MOST_RECORDS))))
        if found[0].type != "CNAME" or type == "CNAME":
            return None
        name = dns.name.from_text(found[0].data)
    response.set_rcode(dns.rcode.SERVFAIL)
    return None


def _find(name: str, zone: Zone) -> tuple[list[Record], bool]:
    if not (pod := _POD.fullmatch(name)):
        found = zone.find(name) or [each for each in _FIXED if each.name == name]
        return found, bool(found)
    with contextlib.suppress(ValueError):
        return [Record(name, "A", str(IPv4Address((pod[1] or "").replace("-", "."))))], True
    return [], not pod[1]


def _rrset(name: dns.name.Name, records: list[Record]) -> dns.rrset.RRset:
    return dns.rrset.from_text_list(name, TTL, "IN", records[0].type, [each.data for each in records])


def format_error(data: bytes) -> bytes | None:
    """A FORMERR reply to a malformed query. A response gets none, or two servers could loop for ever."""
    flags = dns.flags.Flag(int.from_bytes(data[2:4]))
    if len(data) < _HEADER_BYTES or flags & dns.flags.QR:
        return None
    response = dns.message.Message(int.from_bytes(data[:2]))
    response.flags = dns.flags.QR | flags & dns.flags.RD
    response.set_opcode(dns.opcode.from_flags(flags))
    response.set_rcode(dns.rcode.FORMERR)
    return response.to_wire()


def packed(response: dns.message.Message, most_bytes: int, is_udp: bool) -> bytes:
    """Serialize with as many answers as fit, since not every client retries over TCP."""
    while response.answer and len(longest := max(response.answer, key=len)) > 1:
        with contextlib.suppress(dns.exception.TooBig):
            return response.to_wire(max_size=most_bytes)
        # A record takes at least 16 bytes.
        kept = [*longest][: min(len(longest) * 7 // 8, most_bytes // 16)]
        shorter = dns.rrset.from_rdata_list(longest.name, longest.ttl, kept)
        response.answer = [shorter if each is longest else each for each in response.answer]
        if is_udp:
            response.flags |= dns.flags.TC
    return response.to_wire(max_size=most_bytes, prefer_truncation=True)
