#!/bin/sh
# Writes berth/v1 under the given folder (default: the checkout) from the .proto sources.
set -eu
cd "$(dirname "$0")/.."
.venv/bin/python -m grpc_tools.protoc -I protos --python_out="${1:-.}" --pyi_out="${1:-.}" protos/berth/v1/*.proto
