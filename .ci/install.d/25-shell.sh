#!/usr/bin/env bash
# PowerShell, on which the PowerShell tool's logic is tested.
set -euo pipefail
mkdir -p "$TOOLS/bin"

if [ ! -x "$TOOLS/bin/pwsh" ]; then
  [ -x "$TOOLS/powershell/bin/pwsh" ] || micromamba create -q -y -p "$TOOLS/powershell" -c conda-forge powershell=7.6.6
  # Through a link, its launcher would not find the program.
  printf '#!/bin/sh\nexec "%s" "$@"\n' "$TOOLS/powershell/bin/pwsh" >"$TOOLS/bin/pwsh"
  chmod +x "$TOOLS/bin/pwsh"
fi
