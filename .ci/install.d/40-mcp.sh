#!/usr/bin/env bash
# Real MCP servers, the official TypeScript client and the conformance suite.
set -euo pipefail
mkdir -p "$TOOLS/bin"

if [ ! -x "$TOOLS/bin/mcp-conformance" ]; then
  scope=@modelcontextprotocol
  npm install --silent --no-audit --no-fund --prefix "$TOOLS/mcp-node" \
    "$scope/server-everything@2026.8.31" "$scope/server-filesystem@2026.8.31" "$scope/server-memory@2026.8.31" \
    "$scope/sdk@1.32.3" "$scope/client@2.6.0" "$scope/conformance@0.2.0-alpha.12" node@22
  # The suite needs Node 22, whatever the machine has. Scripts run by mcp-node find the client packages.
  modules="$TOOLS/mcp-node/node_modules"
  for server in everything filesystem memory; do
    ln -sf "$modules/.bin/mcp-server-$server" "$TOOLS/bin/"
  done
  printf '#!/bin/sh\nNODE_PATH="%s" exec "%s" "$@"\n' "$modules" "$modules/.bin/node" >"$TOOLS/bin/mcp-node"
  printf '#!/bin/sh\nexec "%s" "%s" "$@"\n' "$modules/.bin/node" "$modules/.bin/conformance" >"$TOOLS/bin/mcp-conformance"
  chmod +x "$TOOLS/bin/mcp-node" "$TOOLS/bin/mcp-conformance"
fi

if [ ! -x "$TOOLS/bin/mcp-server-time" ]; then
  python3 -m venv "$TOOLS/mcp-python"
  "$TOOLS/mcp-python/bin/pip" install -q mcp-server-git==2026.10.19 mcp-server-time==2026.10.19
  ln -sf "$TOOLS/mcp-python/bin/mcp-server-git" "$TOOLS/mcp-python/bin/mcp-server-time" "$TOOLS/bin/"
fi
