version: "2"
run:
  build-tags: [lab, long]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - lll
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    lll: {line-length: 120, tab-width: 4}
    depguard:
      rules:
        spec-stands-alone:
          files: ["**/spec/**", "!$test"]
          deny:
            - {pkg: keelson.dev/keelson/internal, desc: spec imports nothing of ours}
        planner-is-pure:
          files: ["**/diff/**", "**/internal/component/**", "**/internal/facts/**", "**/internal/preflight/**", "**/internal/inherited/**", "!$test"]
          deny:
            - {pkg: "os$", desc: no I/O here}
            - {pkg: net/http, desc: no I/O here}
            - {pkg: keelson.dev/keelson/executor, desc: the executor imports the planner}
            - {pkg: keelson.dev/keelson/internal/ssh, desc: no I/O here}
            - {pkg: keelson.dev/keelson/internal/git, desc: no I/O here}
  exclusions:
    presets: [std-error-handling]
    rules:
      # The interface Op describes these once, for every operation.
      - path: internal/op/
        text: 'exported method \w+\.(Action|Effects|Key|Begin|Done) should have comment'
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
