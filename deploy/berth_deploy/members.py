"""Asking a local cluster's etcd members about themselves. No object is read or written this way."""

import contextlib
from typing import Any, Self

import grpc
from aetcd import rpc

from berth.client.connection import Connection, channel_options
from berth.errors import Unavailable
from berth_deploy import etcd
from berth_deploy.home import Home, Settings

_CALL_SECONDS = 1
# Rewriting a database of many gigabytes.
_DEFRAGMENT_SECONDS = 600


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

    def is_full(self) -> bool:
        """Whether any member that answers reports that etcd has stopped taking writes."""
        for channel in self._channels.values():
            with contextlib.suppress(grpc.RpcError):
                return bool(_space_alarms(channel))
        return False

    def reclaim_space(self) -> int:
        """Drop all history, shrink each member's file and take writes again. Returns the largest size."""
        try:
            sizes = []
            for channel in self._channels.values():
                maintenance = rpc.MaintenanceStub(channel)
                revision = maintenance.Status(rpc.StatusRequest(), timeout=_CALL_SECONDS).header.revision
                # This fails if another member has compacted already. Other failures show in the size.
                with contextlib.suppress(grpc.RpcError):
                    request = rpc.CompactionRequest(revision=revision, physical=True)
                    rpc.KVStub(channel).Compact(request, timeout=_DEFRAGMENT_SECONDS)
                maintenance.Defragment(rpc.DefragmentRequest(), timeout=_DEFRAGMENT_SECONDS)
                sizes.append(maintenance.Status(rpc.StatusRequest(), timeout=_CALL_SECONDS).dbSize)
            for alarm in _space_alarms(channel):
                off = rpc.AlarmRequest(
                    action=rpc.AlarmRequest.DEACTIVATE, memberID=alarm.memberID, alarm=alarm.alarm
                )
                maintenance.Alarm(off, timeout=_DEFRAGMENT_SECONDS)
        except grpc.RpcError as error:
            raise Unavailable(f"cannot make room in etcd: {error.details()}") from error
        return int(max(sizes))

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


def _space_alarms(channel: grpc.Channel) -> list[Any]:
    reply = rpc.MaintenanceStub(channel).Alarm(rpc.AlarmRequest(), timeout=_CALL_SECONDS)
    return [alarm for alarm in reply.alarms if alarm.alarm == rpc.NOSPACE]
