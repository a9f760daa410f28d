#!/usr/bin/env bash
# What checks deploy/, the workflow and the shell scripts.
set -euo pipefail

if [ ! -x "$TOOLS/bin/shellcheck" ]; then
  micromamba create -q -y -p "$TOOLS/deploy" -c conda-forge kubernetes-helm=4.2.0 docker-compose=5.5.1 actionlint=1.7.12 shellcheck=0.11.0
  for program in helm docker-compose actionlint shellcheck; do
    ln -sf "$TOOLS/deploy/bin/$program" "$TOOLS/bin/"
  done
fi
