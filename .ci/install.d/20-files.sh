#!/usr/bin/env bash
# ripgrep, which Grep and Glob are compared with, and nbformat, which validates edited notebooks.
set -euo pipefail
mkdir -p "$TOOLS/bin"

if [ ! -x "$TOOLS/bin/rg" ]; then
  micromamba create -q -y -p "$TOOLS/ripgrep" -c conda-forge ripgrep=15.2.0
  ln -sf "$TOOLS/ripgrep/bin/rg" "$TOOLS/bin/rg"
fi

if [ ! -x "$TOOLS/bin/nbformat-python" ]; then
  python3 -m venv "$TOOLS/nbformat"
  "$TOOLS/nbformat/bin/pip" install -q nbformat==5.10.4
  # Through a link, Python would not find its environment.
  printf '#!/bin/sh\nexec "%s" "$@"\n' "$TOOLS/nbformat/bin/python" >"$TOOLS/bin/nbformat-python"
  chmod +x "$TOOLS/bin/nbformat-python"
fi
