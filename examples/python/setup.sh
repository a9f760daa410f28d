#!/bin/sh
# Makes a virtual environment, once, and generates the stubs.
set -eu
cd "$(dirname "$0")"
if ! cmp -s requirements.txt .venv/installed; then
	python3 -m venv .venv
	.venv/bin/pip install -q --disable-pip-version-check -r requirements.txt
	cp requirements.txt .venv/installed
fi
mkdir -p gen
PATH=$PWD/.venv/bin:$PATH python -m grpc_tools.protoc -I ../../proto \
	--python_out=gen --grpc_python_out=gen --mypy_out=quiet:gen --mypy_grpc_out=quiet:gen ../../proto/toolyard/v1/*.proto
