"""What a Service costs: a change among few and among many, and the bytes through one. Needs root."""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import dns.message
import dns.query
import psutil

from berth import Client
from berth.client.connection import Connection
from tests.agent.network.builders import endpoint_slice, service
from tests.deploy.machines import app, containers
from tests.deploy.machines.containers import pod
from tests.manifests import plain

_SIZES, _NAMESPACES, _CHANGES, _ROUNDS = (50, 5000), 10, 20, 7


def _endpoints(*ips):
    return [{"addresses": [ip]} for ip in ips]


def _filler(number):
    namespace, name = f"filler-{number % _NAMESPACES}", f"s{number}"
    ips = (f"10.{200 + last}.{number // 250}.{number % 250 + 1}" for last in range(10))
    yield service(name, namespace, selector=None, clusterIP="None" if number % 10 == 9 else None)
    yield endpoint_slice(name, 8080, *_endpoints(*ips), namespace=namespace)


def changes(connection, first, second, server):
    """Runs on a node. From the write of one endpoint, to the first connection and DNS answer that show it."""

    def resolves(ip):
        question = dns.message.make_query("pet.changing.default.svc.cluster.local", "A")
        return ip in dns.query.udp(question, server, 1).to_text()

    delays = {"rules": [], "DNS": []}
    with Client(Connection.load(Path(connection))) as client:
        address = f"{client.get('service', 'changing').spec.cluster_ip}:80"
        for turn in range(_CHANGES):
            name, ip = (("one", first), ("two", second))[turn % 2]
            began = time.perf_counter()
            client.apply([endpoint_slice("changing", 8080, {"addresses": [ip], "hostname": "pet"})])
            while app.attempt(address)[0] != name:
                time.sleep(0.002)
            delays["rules"].append(1000 * (time.perf_counter() - began))
            while not resolves(ip):
                time.sleep(0.002)
            delays["DNS"].append(1000 * (time.perf_counter() - began))
            time.sleep(0.2)
    print(json.dumps(delays))


def _agents():
    return [each for each in psutil.Process().children(True) if "berth_agent" in each.cmdline()]


def main(folder):
    with containers.cluster(folder) as site:
        site.apply(pod("one", "node-1"), pod("two", "node-2"), service("changing", selector=None))
        site.apply(service("two", selector={"app": "two"}, ports=[{"port": 8080}]))
        site.apply(*(plain("Namespace", f"filler-{number}") for number in range(_NAMESPACES)))
        ips = [each["status"]["podIP"] for each in site.await_pods(["one", "two"]).values()]
        server = site.exec("one", "sed", "-n", "s/nameserver //p", "/etc/resolv.conf").strip()
        site.run("cp-1", f"cp -r /var/lib/berth/client.json /var/lib/berth/pki {folder}")
        made = 0
        for size in _SIZES:
            site.apply(*(each for number in range(made, size) for each in _filler(number)))
            last, made = f"s{size - 2}.filler-{(size - 2) % _NAMESPACES}", size
            for name in ("one", "two"):
                site.ask("cp-1", f"berth exec {name} -- /usr/bin/dig +short +search {last}")
            before = sum(sum(each.cpu_times()[:4]) for each in _agents())
            command = f"{sys.executable} -m benchmarks.network {folder}/client.json {' '.join(ips)} {server}"
            delays = json.loads(site.run("node-1", command))
            cpu = (sum(sum(each.cpu_times()[:4]) for each in _agents()) - before) / len(_agents()) / _CHANGES
            shown = (
                f"{what} {statistics.median(each):.0f} ms (at most {max(each):.0f})"
                for what, each in delays.items()
            )
            print(f"Among {size:,} Services: {', '.join(shown)}; {1000 * cpu:.0f} ms of each agent's CPU")
        rates = {f"{ips[1]}:8080": [], "two:8080": []}
        for _ in range(_ROUNDS):
            for target, found in rates.items():
                found.append(site.app("one", "throughput", target, "2"))
        direct, served = map(statistics.median, rates.values())
        print(f"To a pod on another node: {direct:,.0f} MB/s; through its Service: {served:,.0f} MB/s")


if __name__ == "__main__":
    if sys.argv[1:]:
        changes(*sys.argv[1:])
    else:
        with tempfile.TemporaryDirectory(prefix="berth-bench-") as temporary:
            main(Path(temporary))
