#!/usr/bin/env bash
# The shells in which completion is tested, beside Bash and PowerShell.
set -euo pipefail

if ! command -v zsh >/dev/null || ! command -v fish >/dev/null; then
  as_root=$([ "$(id -u)" = 0 ] || echo sudo)
  $as_root apt-get update -q
  $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends zsh fish
fi
