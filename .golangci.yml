version: "2"

run:
  build-tags: [conformance, packages]

linters:
  default: standard
  enable: [errorlint, gocritic, misspell, nolintlint, revive, unconvert, unparam]
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-same-issues: 0
  max-issues-per-linter: 0
