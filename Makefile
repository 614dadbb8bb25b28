GO ?= go
GOLANGCI_LINT ?= golangci-lint
MIN_COVERAGE = 90

.PHONY: build install demo test interop torture lint cross bench

build:
	CGO_ENABLED=0 $(GO) build -trimpath -o bin/ckpt ./cmd/ckpt

install:
	CGO_ENABLED=0 $(GO) install -trimpath ./cmd/ckpt

demo: build
	PATH="$(CURDIR)/bin:$$PATH" docs/demo.sh

# All tests, under the race detector. Fails below MIN_COVERAGE percent.
test:
	GO=$(GO) .ci/test $(MIN_COVERAGE)

# The built server, driven by the official JavaScript clients. Needs Node.js 20 and npm.
interop: build
	cd internal/interop && npm ci && CKPT="$(CURDIR)/bin/ckpt" node --test a2a.test.js

# 1,000 random kills. As root on Linux, also real power cuts and full disks, on
# loop images and tmpfs mounts that the tests make.
torture:
	$(GO) test ./cmd/ckpt -count=1 -timeout 2h -v -run 'RandomKills|PowerCut|RealFullDisk' -torture $(TORTUREFLAGS)

lint:
	$(GOLANGCI_LINT) run ./...

cross:
	for target in linux/amd64 linux/arm64 darwin/amd64 darwin/arm64; do \
		CGO_ENABLED=0 GOOS=$${target%/*} GOARCH=$${target#*/} $(GO) build ./... || exit 1; \
	done

bench: build
	$(GO) test ./internal/bench -run '^$$' -bench . -benchtime 1x -timeout 2h -ckpt $(CURDIR)/bin/ckpt $(BENCHFLAGS)
