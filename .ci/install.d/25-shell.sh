#!/usr/bin/env bash
# PowerShell, on which the PowerShell tool's logic is tested.
set -euo pipefail
mkdir -p "$TOOLS/bin"

if [ ! -x "$TOOLS/bin/pwsh" ]; then
  [ -x "$TOOLS/powershell/bin/pwsh" ] || micromamba create -q -y -p "$TOOLS/powershell" -c conda-forge powershell=7.6.6
  ln -sf "$TOOLS/powershell/bin/pwsh" "$TOOLS/bin/pwsh"
fi
