#!/bin/sh
# Writes the generated files under the given folder (default: the checkout) from the .proto sources.
set -eu
cd "$(dirname "$0")/.."

generate() {
  out=$1
  shift
  mkdir -p "$out"
  .venv/bin/python -m grpc_tools.protoc -I protos --python_out="$out" --pyi_out="$out" "$@"
}

descriptors=$(mktemp)
trap 'rm "$descriptors"' EXIT
generate "${1:-.}" --descriptor_set_out="$descriptors" --include_source_info protos/berth/v1/*.proto
.venv/bin/python protos/comments.py <"$descriptors" >"${1:-.}/berth/v1/comments.json"
generate "${1:-.}/kubelet_agent" protos/berth_agent/runtimes/cri/v1/*.proto
