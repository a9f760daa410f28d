# Building, running and `make test` need only Go, git and make.

export CGO_ENABLED := 0
export GOFLAGS := -buildvcs=false -trimpath
# What .ci/install puts in place for the other targets.
export TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/toolyard-tools
export PATH := $(TOOLS)/bin:$(PATH)

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS := -X github.com/toolyard/toolyard/internal/telemetry.version=$(VERSION)

.PHONY: help build run test integration lint generate check-generated fix ci

help: ## List the targets
	@grep -hE '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | sort | awk -F ':.*## ' '{printf "  %-16s %s\n", $$1, $$2}'

build: ## Build both binaries into bin/
	go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

run: build ## Start both in a scratch workspace (MCP=examples/mcp.json, WORKSPACE=DIR, PORT=50051)
	@MCP='$(MCP)' WORKSPACE='$(WORKSPACE)' RUN_PORT='$(PORT)' exec sh deploy/run-local.sh

test: ## Run the tests that need nothing but Go
	go test ./...

integration: ## Run all tests, with PostgreSQL, Chromium, Node and models (see .ci/install)
	go test -tags integration -timeout 30m ./...

lint: ## Run every linter
	go vet -tags integration ./...
	golangci-lint run
	go tool buf lint

generate: ## Regenerate gen/ and docs/tools.md
	go tool buf generate
	go test ./internal/app -run TestToolsPage -update

check-generated: ## Fail if generated files or go.mod are out of date
	@out=$$(mktemp -d) && trap 'rm -rf $$out' EXIT && go tool buf generate -o $$out && diff -r gen $$out/gen
	go mod tidy -diff

fix: ## Format, tidy and regenerate
	gofmt -w cmd internal
	go mod tidy
	$(MAKE) generate

ci: ## Install what the checks need, then run them all
	bash .ci/run
