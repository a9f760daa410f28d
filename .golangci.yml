version: "2"
run:
  build-tags: [integration]
  allow-parallel-runners: true
linters:
  default: none
  enable: [govet, staticcheck, errcheck, errorlint, unused, misspell]
  exclusions:
    generated: strict
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
