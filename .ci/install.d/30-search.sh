#!/bin/sh
# The embedding models that search's integration tests load from $TOOLS/search.
set -eu

pull() {
	[ -d "$TOOLS/search/models/$1" ] || go run ./cmd/toolyard models pull --data-dir "$TOOLS/search" "$1"
}

pull all-MiniLM-L6-v2
pull paraphrase-multilingual-MiniLM-L12-v2
