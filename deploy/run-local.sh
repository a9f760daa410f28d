#!/bin/sh
# What `make run` does: both binaries on SQLite, until Ctrl-C.
set -eu

port=${RUN_PORT:-50051}
http_port=$((port == 50051 ? 8051 : port + 2))
server=127.0.0.1:$port gateway=127.0.0.1:$((port + 1)) page=127.0.0.1:$((http_port + 1))

scratch=$(mktemp -d)
pids=
stop() {
	trap '' INT TERM HUP
	for pid in $pids; do kill "$pid" 2>/dev/null || :; done
	wait
	rm -rf "$scratch"
}
trap stop EXIT
trap 'exit 0' INT TERM HUP

workspace=${WORKSPACE:-$scratch/workspace}
if [ -z "${WORKSPACE:-}" ]; then
	mkdir "$workspace"
	echo 'Hello from a scratch workspace. It is removed when Toolyard stops.' >"$workspace/hello.txt"
fi

bin/toolyard serve --listen "$server" --http-listen "127.0.0.1:$http_port" --workspace "$workspace" \
	--data-dir "$scratch/data" --log-level warn ${MCP:+--mcp-config "$MCP"} &
pids=$!
alive() { for pid in $pids; do kill -0 "$pid" 2>/dev/null || exit 1; done; }
until bin/toolyard tools --server "$server" >/dev/null 2>&1; do
	alive
	sleep 0.1
done
bin/toolyard-gateway serve --listen "$gateway" --http-listen "$page" --tools "$server" --data-dir "$scratch/data" --log-level warn &
pids="$! $pids"
sleep 0.5
alive

at_server='' at_gateway=''
[ "$port" = 50051 ] || at_server=" --server $server" at_gateway=" --server $gateway"
cat <<TEXT

  toolyard          $server (gRPC), http://127.0.0.1:$http_port (Connect, /mcp, /metrics)
  toolyard-gateway  $gateway (gRPC), http://$page (web page)
  workspace         $workspace

Try, in another terminal:

  bin/toolyard search$at_server remind me every morning
  bin/toolyard exec$at_server Read file_path=hello.txt
  bin/toolyard-gateway chat$at_gateway -p 'What does hello.txt say?'

Ctrl-C stops both.
TEXT
while sleep 1; do alive; done
