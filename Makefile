GO ?= go
GOLANGCI_LINT ?= golangci-lint
MIN_COVERAGE = 97

.PHONY: build install demo test test-quick test-s3 test-agents test-windows test-installs apidiff interop torture lint dist bench

build:
	CGO_ENABLED=0 $(GO) build -trimpath -o bin/ckpt ./cmd/ckpt

install:
	CGO_ENABLED=0 $(GO) install -trimpath ./cmd/ckpt

demo: build
	PATH="$(CURDIR)/bin:$$PATH" docs/demo.sh

# All tests, under the race detector but for the slowest that .ci/test names. It first installs the programs that they need. Fails below MIN_COVERAGE percent.
test:
	GO=$(GO) .ci/setup .ci/test $(MIN_COVERAGE)

# Each package's own tests of the inside, without the race detector.
test-quick:
	$(GO) test -short $$($(GO) list ./internal/... ./cmd/ckpt/internal/... ./resolver ./migrations | grep -v /testkit/)

# Fails if a program written against the released commit would no longer build. Needs apidiff, or APIDIFF=PATH.
apidiff:
	.ci/apidiff

# The tests of remotes again, against a real SeaweedFS on loopback. Needs weed, or WEED=PATH.
test-s3:
	CGO_ENABLED=0 .ci/seaweedfs $(GO) test -trimpath -short -count=1 -timeout 20m ./store/remote
	CGO_ENABLED=0 .ci/seaweedfs $(GO) test -trimpath -count=1 -timeout 20m ./cmd/ckpt -run '^TestRemote'

# The real coding agents, at pinned versions, against a stand-in model. Needs Linux, Node.js 22, npm, bubblewrap, socat and ripgrep.
# With LATEST=1, the newest version of each.
test-agents: build
	GO=$(GO) .ci/setup .ci/agents $(AGENTFLAGS)

# The Windows build under Wine: the packages' own tests, and then ckpt.exe beside Linux's ckpt and git. Needs Debian and bubblewrap.
test-windows:
	GO=$(GO) .ci/wine .ci/windows

# The built server, driven by the official JavaScript clients.
interop: build
	.ci/setup sh -c 'cd internal/testkit/interop && npm ci && CKPT="$(CURDIR)/bin/ckpt" node --test a2a.test.js'

# 1,000 random kills. As root on Linux, also real power cuts and full disks, on
# loop images and tmpfs mounts that the tests make.
torture:
	$(GO) test ./cmd/ckpt -count=1 -timeout 2h -v -run 'RandomKills|PowerCut|RealFullDisk' -torture $(TORTUREFLAGS)

# The linter's cache holds absolute paths under keys that ignore them. So each checkout has its own, or it would be shown another's findings.
# On a Mac, the conversions that Linux marks as needless are needed, so the marks look unused there.
lint: export GOLANGCI_LINT_CACHE = $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/ckpt-ci/lint$(CURDIR)
lint:
	$(GOLANGCI_LINT) run ./...
	GOOS=windows $(GOLANGCI_LINT) run ./...
	GOOS=darwin GOARCH=arm64 $(GOLANGCI_LINT) run --disable nolintlint ./...

# Static binaries for Linux, macOS and Windows, as archives and npm packages in dist/, named for the commit or its tag.
dist:
	GO=$(GO) .ci/dist

# Installs those outside the checkout, builds a clone too, and has each do the main job. Needs npm, and qemu-user for the arm64 build.
test-installs: dist
	GO=$(GO) .ci/installs

bench: build
	$(GO) test ./internal/testkit/bench -run '^$$' -bench . -benchtime 1x -timeout 2h -ckpt $(CURDIR)/bin/ckpt $(BENCHFLAGS)
