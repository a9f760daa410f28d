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

workspace=${WORKSPACE:-$scratch/workspace} try="Bash command=ls"
if [ -z "${WORKSPACE:-}" ]; then
	mkdir "$workspace"
	try="Read file_path=hello.txt"
	echo 'Hello from a scratch workspace. It is removed when Toolyard stops.' >"$workspace/hello.txt"
fi

# Search uses the model that `toolyard models pull` has installed, if any.
models=${XDG_DATA_HOME:-$HOME/.local/share}/toolyard/models
mkdir "$scratch/data"
[ ! -d "$models" ] || ln -s "$models" "$scratch/data/models"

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
if [ -n "${MCP:-}" ]; then
	echo 'Starting the MCP servers. The first time, they may have to be downloaded.'
	waited=0
	while [ $((waited += 1)) -le 60 ] && bin/toolyard mcp list --server "$server" | grep -q '^WARN.*: connecting'; do sleep 1; done
	bin/toolyard mcp list --server "$server"
fi

at_server='' at_gateway=''
[ "$port" = 50051 ] || at_server=" --server $server" at_gateway=" --server $gateway"
cat <<TEXT

  toolyard          $server (gRPC), http://127.0.0.1:$http_port (Connect, /mcp, /metrics)
  toolyard-gateway  $gateway (gRPC), http://$page (web page)
  workspace         $workspace

Try, in another terminal:

  bin/toolyard search$at_server remind me every morning
  bin/toolyard exec$at_server $try
  bin/toolyard-gateway chat$at_gateway -p 'What is in the workspace?'

Ctrl-C stops both.
TEXT
while sleep 1; do alive; done
