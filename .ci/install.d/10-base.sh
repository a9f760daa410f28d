#!/usr/bin/env bash
# The Go linter, grpcurl and PostgreSQL.
set -euo pipefail

for pinned in golangci-lint=2.12.2 grpcurl=1.9.3; do
  name=${pinned%=*}
  if [ ! -x "$TOOLS/bin/$name" ]; then
    micromamba create -q -y -p "$TOOLS/$name" -c conda-forge "$pinned"
    ln -sf "$TOOLS/$name/bin/$name" "$TOOLS/bin/$name"
  fi
done

# From the system, because as root the tests run it as nobody, who cannot read $TOOLS.
if ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null; then
  as_root=$([ "$(id -u)" = 0 ] || echo sudo)
  $as_root apt-get update -q
  $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qy postgresql
fi
