PREFIX ?= /usr/local
# zsh and sh leave the ~ of PREFIX=~/.local as it is.
prefix = $(if $(filter ~ ~/%,$(firstword $(PREFIX))),$(HOME)$(patsubst ~%,%,$(PREFIX)),$(PREFIX))
GO ?= go

VERSION := $(shell git describe --tags --always --dirty 2>/dev/null)

# The tag drops a Markdown renderer that urfave/cli would set up at every start.
BUILD := CGO_ENABLED=0 $(GO) build -trimpath -buildvcs=false -tags urfave_cli_no_docs \
	-ldflags '-s -w -X quorum-sessions/internal/cli.version=$(VERSION)'

SCRIPTS := .ci/run scripts/demo scripts/demo.d/* scripts/with-agents scripts/install scripts/dist \
	scripts/hooks/pre-push scripts/hooks/post-merge scripts/completions/quorum-sessions.bash internal/testkit/seat.sh

.PHONY: build demo picture test race lint conformance stress fuzz bench install uninstall dist packages clean

# A copy starts a tenth faster than the file that the linker wrote, which Linux caches in small pages.
build:
	$(BUILD) -o bin/.linked/ ./cmd/...
	install bin/.linked/* bin/

demo: build
	@GO='$(GO)' scripts/demo

# The README's picture is a film of the demo. It needs tmux.
picture: build
	GO='$(GO)' scripts/demo.d/picture >docs/panel.svg.new
	mv docs/panel.svg.new docs/panel.svg

# The tests run the commands, which Go's cache of results cannot see. The first package builds them for all.
TEST = dir=$$(mktemp -d) && trap 'rm -rf "$$dir"' EXIT && QUORUM_TEST_BUILD=$$dir $(GO) test -count=1 -timeout 30m

test:
	$(TEST) ./...

race:
	$(TEST) -race ./...

lint:
	$(GO) vet -tags conformance,packages ./...
	GOOS=darwin $(GO) vet ./...
	golangci-lint run
	shellcheck $(SCRIPTS)
	mandoc -T lint -W warning man/*.[157]

# FAMILY=codex limits it to one family. LATEST=1 takes the agents' newest
# versions. RECORD=1 records the samples afresh, and RECORD=FAMILY/CASE one of them.
# RUN=PATTERN picks tests by name.
conformance:
	$(GO) test -count=1 -v -timeout 60m -run '$(RUN)' -tags conformance ./test/conformance \
		-args -family='$(FAMILY)' $(if $(LATEST),-latest) -record='$(RECORD)'

stress:
	QUORUM_TEST_STRESS=1 $(GO) test -count=1 -v -timeout 30m ./test/faults ./internal/review ./internal/agent/stream

FUZZTIME ?= 5m
fuzz:
	for target in agent/stream:FuzzStream session/store:FuzzMarker agent/family:FuzzArgv restore:FuzzDecide restore:FuzzRead \
		panel/vote:FuzzBallot review/rounds:FuzzReport review/diff:FuzzDiff; do \
		$(GO) test -run '^$$' -fuzz "$${target#*:}" -fuzztime $(FUZZTIME) "./internal/$${target%:*}" || exit; \
	done

# ONLY=filter limits it to the rows with that in their name.
bench: build
	$(GO) run ./test/bench -only '$(ONLY)'

install: build
	scripts/install bin '$(DESTDIR)' '$(prefix)'

uninstall:
	scripts/install --remove '$(DESTDIR)' '$(prefix)'

dist:
	rm -rf dist
	for os in linux darwin; do for arch in amd64 arm64; do \
		GOOS=$$os GOARCH=$$arch $(BUILD) -o dist/build/$$os-$$arch/ ./cmd/... || exit; \
	done; done
	GO='$(GO)' scripts/dist '$(VERSION)'

# Installs the last commit from a clone, the .deb and the Linux archive, and uses each.
packages:
	$(GO) test -count=1 -v -timeout 30m -tags packages ./test/packages

clean:
	rm -rf bin dist
