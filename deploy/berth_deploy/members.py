"""Asking a local cluster's etcd members about themselves. No object is read or written this way."""

import contextlib
from typing import Any, Self

import grpc
from aetcd import rpc

from berth.client.connection import Connection, channel_options
from berth_apiserver.store import maintenance
from berth_deploy import etcd
from berth_deploy.home import Home, Settings

_CALL_SECONDS = 1


class EtcdMembers:
    def __init__(self, home: Home, settings: Settings) -> None:
        self._settings = settings
        pems = Connection.load(home.connection_file("apiserver-1")).pems()
        credentials, options = grpc.ssl_channel_credentials(*pems), channel_options(etcd.SERVER_NAME)
        self._channels = {
            name: grpc.secure_channel(f"ipv4:{settings.address(name)}", credentials, options)
            for name in settings.spec.names("etcd")
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for channel in self._channels.values():
            channel.close()

    def statuses(self) -> dict[str, Any]:
        """The StatusResponse of each member that answers."""
        calls = {
            name: rpc.MaintenanceStub(channel).Status.future(rpc.StatusRequest(), timeout=_CALL_SECONDS)
            for name, channel in self._channels.items()
        }
        return {name: call.result() for name, call in calls.items() if not call.exception()}

    def leadership(self) -> dict[str, bool]:
        """For each member that answers and knows of a leader: whether that is itself."""
        answers = self.statuses()
        return {name: said.leader == said.header.member_id for name, said in answers.items() if said.leader}

    def has_alarm(self) -> bool:
        """Whether etcd itself has stopped taking writes, for lack of room."""
        return any("NOSPACE" in error for said in self.statuses().values() for error in said.errors)

    def lack_of_room(self) -> str:
        """A warning if etcd is full, or else the empty string."""
        spec, has_alarm = self._settings.spec, self.has_alarm()
        used = max((said.dbSizeInUse for said in self.statuses().values()), default=0)
        if not has_alarm and used <= maintenance.FULL * spec.etcd_quota_bytes:
            return ""
        effect = "takes only deletes, and no leader can be elected" if has_alarm else "takes no new objects"
        return (
            f"etcd is full ({used / 2**20:,.0f}Mi of {spec.etcd_quota}): it {effect}. "
            "Delete some objects, or run `berth down`, then `berth up` with a larger --etcd-quota"
        )

    def update_peer_urls(self) -> bool:
        """Write the current peer URLs into etcd's member list. Returns whether that succeeded.

        Until then a member on a new port still takes part, over the connections that it opens itself.
        """
        for channel in self._channels.values():
            cluster = rpc.ClusterStub(channel)
            with contextlib.suppress(grpc.RpcError):
                for member in cluster.MemberList(rpc.MemberListRequest(), timeout=_CALL_SECONDS).members:
                    if member.name not in self._channels:
                        continue
                    urls = [etcd.peer_url(self._settings, member.name)]
                    if member.peerURLs != urls:
                        update = rpc.MemberUpdateRequest(ID=member.ID, peerURLs=urls)
                        cluster.MemberUpdate(update, timeout=_CALL_SECONDS)
                return True
        return False
