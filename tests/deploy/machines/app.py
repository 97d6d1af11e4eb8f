"""A small key-value server and its clients, for containers that have the machine's Python mounted."""

import json
import os
import signal
import socket
import socketserver
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

TCP_PORTS, UDP_PORT = (6379, 8080, 9090), 5353
data = {}


def ask(target, line="who", timeout=2):
    """`host:port`, or `host:port/udp`."""
    host, _, port = target.removesuffix("/udp").rpartition(":")
    with socket.socket(type=socket.SOCK_DGRAM if target.endswith("/udp") else socket.SOCK_STREAM) as peer:
        peer.settimeout(timeout)
        peer.connect((host, int(port)))
        peer.sendall(f"{line}\n".encode())
        return json.loads(peer.recv(1 << 16))


def answer(line, client):
    match line.split():
        case ["set", key, value] if "WRITE_TO" in os.environ:
            return ask(os.environ["WRITE_TO"], f"set {key} {value}")
        case ["set", key, value]:
            data[key] = value
        case ["all"]:
            return ask(os.environ["READ_FROM"], "all") if "READ_FROM" in os.environ else data
    return [socket.gethostname(), client]


class Lines(socketserver.StreamRequestHandler):
    def handle(self):
        for line in self.rfile:
            if line == b"sink\n":
                while self.connection.recv(1 << 20):
                    pass
                return
            self.wfile.write(json.dumps(answer(line.decode(), self.client_address[0])).encode() + b"\n")


class Datagrams(socketserver.DatagramRequestHandler):
    def handle(self):
        self.wfile.write(json.dumps(answer("who", self.client_address[0])).encode())


def serve():
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    socketserver.ThreadingTCPServer.request_queue_size = 128
    servers = [socketserver.ThreadingTCPServer(("", port), Lines) for port in TCP_PORTS]
    for server in (*servers, socketserver.UDPServer(("", UDP_PORT), Datagrams)):
        threading.Thread(target=server.serve_forever, daemon=True).start()
    while True:
        if "REPLICA_OF" in os.environ and isinstance(copy := attempt(os.environ["REPLICA_OF"], "all"), dict):
            data.update(copy)
        time.sleep(0.2)


def attempt(target, line="who"):
    try:
        return ask(target, line)
    except (OSError, ValueError) as error:
        return type(error).__name__


def probe(line, *targets):
    with ThreadPoolExecutor(8) as threads:
        return [*threads.map(lambda target: attempt(target, line), targets)]


def load(target, stop_file):
    """New connections by name, one after the other, until the file exists."""
    heard = {}
    while not os.path.exists(stop_file):
        found = attempt(target)
        key = found if isinstance(found, str) else found[0]
        heard[key] = heard.get(key, 0) + 1
        time.sleep(0.005)
    return heard


def hold(target, stop_file):
    """One connection or one UDP flow, which talks until the file exists. Returns who answered, in order."""
    host, _, port = target.removesuffix("/udp").rpartition(":")
    heard = []
    with socket.socket(type=socket.SOCK_DGRAM if target.endswith("/udp") else socket.SOCK_STREAM) as peer:
        peer.connect((host, int(port)))
        peer.settimeout(0.5 if target.endswith("/udp") else 10)
        while not os.path.exists(stop_file):
            try:
                peer.sendall(b"who\n")
                who = json.loads(peer.recv(1 << 16))[0]
            except (OSError, ValueError) as error:
                who = type(error).__name__
            if heard[-1:] != [who]:
                heard.append(who)
                print(who, file=sys.stderr, flush=True)
            time.sleep(0.05)
    return heard


def throughput(target, seconds):
    """In MB a second."""
    host, _, port = target.rpartition(":")
    block, sent, end = bytes(1 << 20), 0, time.monotonic() + float(seconds)
    with socket.create_connection((host, int(port))) as peer:
        peer.sendall(b"sink\n")
        while time.monotonic() < end:
            peer.sendall(block)
            sent += len(block)
    return sent / float(seconds) / 1e6


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
