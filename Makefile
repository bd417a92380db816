export CGO_ENABLED := 0

CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)
LINT_VERSION := 2.12.2
LINT_PREFIX := $(CACHE)/keelson-lint-$(LINT_VERSION)
GOLANGCI_LINT ?= $(LINT_PREFIX)/bin/golangci-lint
NFPM_VERSION := 2.48.0
NFPM_PREFIX := $(CACHE)/keelson-nfpm-$(NFPM_VERSION)
NFPM ?= $(NFPM_PREFIX)/nfpm

PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST ?= dist
# -trimpath keeps the builder's directories out of a release, but shares no build cache with the tests.
DIST_FLAGS ?= -trimpath
FUZZTIME ?= 30s
HISTORIES ?= 1000000
SEED ?= 1
# With 0, the campaign ends once it has had every kind of change.
FAULTS ?= 0
CHAOS = go test -tags lab,long -count 1 -timeout 180m -v ./test/e2e -seed $(SEED) -faults $(FAULTS)

# Lab tests take turns on the machine, and a busy machine slows them most.
.NOTPARALLEL:
.PHONY: build dist fuzz test test-planner test-unit test-lab test-long test-vm test-race chaos campaign simulate lint prerequisites lab demo bench bench-scale soak

build:
	go build -o bin/keelson ./cmd/keelson

dist: $(if $(filter linux/%,$(PLATFORMS)),$(NFPM))
	NFPM='$(NFPM)' VERSION='$(VERSION)' DIST_FLAGS='$(DIST_FLAGS)' packaging/dist.sh '$(DIST)' $(PLATFORMS)

$(NFPM_PREFIX)/nfpm:
	GOBIN=$(NFPM_PREFIX) go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v$(NFPM_VERSION)

# The lab often waits, and what needs only the processor fills those gaps.
test: prerequisites
	nice -n 19 $(MAKE) lint test-planner & $(MAKE) test-lab; tested=$$?; wait $$! && exit $$tested

test-planner:
	go test -tags lab -timeout 25m ./diff/...

# Needs neither root nor the lab.
test-unit:
	go test ./...

test-lab: lab
	go test -tags lab $$(go list -tags lab ./... | grep -vE '/(test|diff)(/|$$)')
	go test -tags lab -p 1 -count 1 -timeout 30m ./test/...

test-long: lab $(NFPM)
	go test -tags lab,long -p 1 -count 1 -timeout 12h -v -run '^TestLong' ./reconcile/... ./test/shipping ./test/e2e

test-vm: prerequisites
	go run ./test/cmd/lab setup-vm
	go test -tags lab,long -count 1 -timeout 180m -v -run '^TestVM' ./test/e2e

# Go fuzzes one function at a time.
fuzz:
	@set -e; for file in $$(grep -rl --include='*_test.go' '^func Fuzz' .); do \
		for name in $$(sed -n 's/^func \(Fuzz[A-Za-z0-9_]*\)(.*testing\.F).*/\1/p' $$file); do \
			echo "$$name in $${file%/*}"; \
			go test -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) $${file%/*}; \
		done; \
	done

chaos: lab
	$(CHAOS) -run '^TestChaos'
	$(MAKE) simulate

campaign: lab
	$(CHAOS) -run '^TestChaosCampaign$$'

simulate:
	go test -count 1 -timeout 0 -v -run '^TestSimulation' ./diff -histories $(HISTORIES)

# The race detector needs cgo, and so a C compiler. Lab tests then run a Keelson that is built with it too.
test-race: lab
	CGO_ENABLED=1 go test -race -tags lab -timeout 60m $$(go list -tags lab ./... | grep -vE '/(test|diff)(/|$$)')
	CGO_ENABLED=1 go test -race -timeout 60m ./diff -histories 100
	CGO_ENABLED=1 go test -race -tags lab -count 1 -timeout 60m ./test/e2e

# golangci-lint's cache holds findings with their paths, so one checkout must not see another's.
lint: $(GOLANGCI_LINT)
	go vet -tags lab,long ./...
	GOLANGCI_LINT_CACHE='$(LINT_PREFIX)/cache$(CURDIR)' $(GOLANGCI_LINT) run

$(LINT_PREFIX)/bin/golangci-lint:
	micromamba create -q -y -p $(LINT_PREFIX) -c conda-forge golangci-lint=$(LINT_VERSION)

prerequisites:
	go run ./test/cmd/lab check

lab: prerequisites
	go run ./test/cmd/lab setup

demo: prerequisites
	go run ./test/cmd/demo

bench: lab
	go run ./test/cmd/bench $(BENCH)

bench-scale:
	go test -run '^$$' -bench . -benchtime 1x -timeout 30m ./test/scale

soak: lab
	go test -tags lab,long -run '^$$' -bench Idle -benchtime 1x -timeout 60m ./test/e2e
