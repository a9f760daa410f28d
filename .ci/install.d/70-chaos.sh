#!/usr/bin/env bash
# nginx, the gRPC proxy in front of the replicas in the durability tests.
set -euo pipefail

if [ ! -x /usr/sbin/nginx ]; then
  as_root=$([ "$(id -u)" = 0 ] || echo sudo)
  $as_root apt-get update -q
  $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends nginx
fi
# A plain user's path lacks /usr/sbin.
ln -sf /usr/sbin/nginx "$TOOLS/bin/nginx"
