name: tidy
steps:
  - name: generate
    run: go generate ./...
  - name: polish
    parallel:
      - name: format
        steps: [{run: gofmt -w .}]
      - name: docs
        steps: [{run: make docs, timeout: 5m}]
