export CGO_ENABLED := 0

CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)
LINT_VERSION := 2.12.2
LINT_PREFIX := $(CACHE)/keelson-lint-$(LINT_VERSION)
GOLANGCI_LINT ?= $(LINT_PREFIX)/bin/golangci-lint

# Lab tests take turns on the machine, and a busy machine slows them most.
.NOTPARALLEL:
.PHONY: build test test-unit test-lab test-long chaos lint lab demo bench soak

build:
	go build -trimpath -o bin/keelson ./cmd/keelson

test: lint test-lab

# Needs neither root nor the lab.
test-unit:
	go test ./...

test-lab: lab
	go test -tags lab $$(go list -tags lab ./... | grep -v '/test/')
	go test -tags lab -p 1 -count 1 -timeout 25m ./test/...

test-long: lab
	go test -tags lab,long -count 1 -timeout 90m -v -run '^TestLong' ./test/e2e

chaos: lab
	go test -tags lab,long -count 1 -timeout 180m -v -run '^TestChaos' ./test/e2e

lint: $(GOLANGCI_LINT)
	go vet -tags lab,long ./...
	$(GOLANGCI_LINT) run

$(LINT_PREFIX)/bin/golangci-lint:
	micromamba create -q -y -p $(LINT_PREFIX) -c conda-forge golangci-lint=$(LINT_VERSION)

lab:
	go run ./test/cmd/lab setup

demo:
	go run ./test/cmd/demo

bench: lab
	go test -run '^$$' -bench . -benchmem ./diff
	go test -tags lab -run '^$$' -bench Create -benchtime 1x -count 5 -timeout 30m ./test/e2e

soak: lab
	go test -tags lab,long -run '^$$' -bench Idle -benchtime 1x -timeout 60m ./test/e2e
