#!/bin/sh
set -eu
here=$(dirname "$0")
sh "$here/setup.sh"
PYTHONPATH=$here/gen exec "$here/.venv/bin/python" "$here/agent.py" "$@"
