version: "2"
run:
  build-tags: [testbuild, coverage]
linters:
  enable: [copyloopvar, depguard, errorlint, gocritic, intrange, lll, misspell, nolintlint, predeclared, unconvert,
           unparam, usetesting, wastedassign]
  settings:
    lll: {line-length: 120, tab-width: 4}
    errcheck:
      # A command cannot report that its own output failed, and a file that was only read has nothing to lose.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln, (*os.File).Close, (io.Closer).Close, (*debug/elf.File).Close]
    gocritic:
      # cgo's generated code trips these.
      disabled-checks: [dupSubExpr, underef]
    depguard:
      rules:
        config-is-the-bottom:
          files: ["**/config/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/gocarina/gocsv, gotuner/internal/text]
        match-knows-only-config:
          files: ["**/match/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, gotuner/config, gotuner/internal/text]
        the-job-needs-no-other-part:
          files: ["**/internal/job/**", "**/plugin/**", "**/costtable/*.go", "!$test"]
          deny:
            - {pkg: gotuner/internal/rules, desc: only the command needs it}
            - {pkg: gotuner/internal/measure, desc: only the command needs it}
            - {pkg: gotuner/internal/preflight, desc: only the command needs it}
            - {pkg: gotuner/internal/launch, desc: only the command needs it}
            - {pkg: gotuner/internal/control, desc: only the command needs it}
        rules-launch-nothing:
          files: ["**/internal/rules/**", "!$test"]
          deny:
            - {pkg: os/exec, desc: the tools for rule files launch nothing}
            - {pkg: gotuner/internal/measure, desc: measuring builds on the tools for rule files}
            - {pkg: gotuner/internal/preflight, desc: the preflight builds on the other parts}
        measuring-needs-no-preflight:
          files: ["**/internal/measure/**", "!$test"]
          deny: [{pkg: gotuner/internal/preflight, desc: the preflight builds on the other parts}]
        estimates-know-no-nccl:
          files: ["**/internal/measure/estimate/**", "!$test"]
          list-mode: lax
          allow: [gotuner/internal/lists]
          deny: [{pkg: gotuner, desc: an effect is the same whatever was timed}]
        the-loop-knows-no-command:
          files: ["**/internal/measure/experiment/**", "!$test"]
          deny: [{pkg: gotuner/internal/measure, desc: the designs and sources build on the loop}]
        the-preflight-measures-nothing:
          files: ["**/internal/preflight/**", "**/internal/launch/**", "!$test"]
          deny: [{pkg: gotuner/internal/measure, desc: what both need belongs below them}]
        control-knows-no-statistic:
          files: ["**/internal/control/**", "!$test"]
          deny: [{pkg: gotuner/internal/measure, desc: the controller knows no statistic and no candidate}]
        plumbing-is-the-bottom:
          files: ["**/internal/text/**", "**/internal/lists/**", "**/internal/jsonfile/**", "!$test"]
          deny: [{pkg: gotuner, desc: every part may use it}]
        flags-stay-in-cmd:
          files: ["**/internal/**"]
          deny: [{pkg: github.com/spf13, desc: only cmd/gotuner handles flags}]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [gotuner]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
