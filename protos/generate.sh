#!/bin/sh
# Writes the generated modules under the given folder (default: the checkout) from the .proto sources.
set -eu
cd "$(dirname "$0")/.."

generate() {
  out=$1
  shift
  mkdir -p "$out"
  .venv/bin/python -m grpc_tools.protoc -I protos --python_out="$out" --pyi_out="$out" "$@"
}

generate "${1:-.}" protos/berth/v1/*.proto
generate "${1:-.}/kubelet_agent" protos/berth_agent/cri/v1/*.proto
