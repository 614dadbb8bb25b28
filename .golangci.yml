version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - misspell
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
    - usetesting
  settings:
    errcheck:
      # The calls of Close are only for handles that were read, which cannot lose anything.
      exclude-functions:
        - (io.Closer).Close
        - (*os.File).Close
        - (io/fs.File).Close
        - (net.Conn).Close
        - (net.Listener).Close
        - (github.com/spf13/afero.File).Close
        - (*go.etcd.io/bbolt.DB).Close
        - (*github.com/ckpt/ckpt/store.Store).Close
        - (*github.com/ckpt/ckpt/store/remote.Remote).Close
        - syscall.Sync # which has an error only on a Mac, and never fails there
    testifylint:
      disable:
        - require-error # it cannot tell a goroutine started by WaitGroup.Go from the test's own
    nolintlint:
      require-explanation: true
      require-specific: true
formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/ckpt/ckpt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
