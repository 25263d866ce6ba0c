# `make help` lists the targets.

BUILD    ?= build
PREFIX   ?= /usr/local
GO       ?= go
PYTHON   ?= python3
CFLAGS   ?= -O2 -g
CONFIG   ?= $(or $(NCCL_TUNER_CONFIG_FILE),configs/example.conf)
NODES    ?= 2
RANKS    ?= 16
TOOLS    ?= .tools/lint
SYSROOTS ?= .tools/sysroots
PACKERS  ?= .tools/packers
CLUSTER  ?= .tools/cluster

WARNINGS := -Wall -Wextra
COMMIT   := $(shell git describe --always --dirty --exclude='*' 2>/dev/null)
HEADERS  := $(wildcard nccl_headers/*.h costtable/*.h plugin/*.h plugin/*/*.h internal/job/stats/*.h internal/job/trace/*.h)
C_FILES  := $(shell find costtable internal nccl_headers plugin test -name '*.[ch]')
SOURCES  := go.mod go.sum plugin/exports.map Makefile $(HEADERS) $(BUILD)/commit-$(COMMIT) \
            $(shell find cmd config costtable internal match plugin -type f ! -name '*_test.go' ! -path '*/testdata/*')

# Go's cache does not see headers outside a package, so their checksum goes into the flags.
export CGO_ENABLED  := 1
export CGO_CPPFLAGS := $(CPPFLAGS) -DHEADERS_CHECKSUM=$(firstword $(shell cat $(HEADERS) | cksum))
export CGO_CFLAGS    = $(CFLAGS)
export CGO_LDFLAGS   = $(LDFLAGS)

# netgo drops the C resolver, which gocsv's imports would otherwise link.
TAGS      := netgo
GO_FLAGS  ?= -trimpath
GO_BUILD   = $(GO) build -buildvcs=false -tags $(TAGS) $(GO_FLAGS)
STAMP      = -X gotuner/internal/job/version.commit=$(COMMIT) $(GO_LDFLAGS)
# The runtime must send no signals, and neither watch nor hold open the cgroup's CPU limit.
LIB_FLAGS  = -X runtime.godebugDefault=asyncpreemptoff=1,updatemaxprocs=0,containermaxprocs=0 \
             -extldflags \"'-Wl,--version-script=$(CURDIR)/plugin/exports.map'\"
C_PROGRAM  = $(CC) $(CFLAGS) $(WARNINGS) -D_GNU_SOURCE -Inccl_headers -Itest/host -o $@ $(filter %.c,$^) \
             $(LDFLAGS) -ldl -lm -pthread

LIBRARY       := $(BUILD)/libgotuner.so
COMMAND       := $(BUILD)/gotuner
NOTICES       := $(BUILD)/THIRD_PARTY_NOTICES
HOST          := $(BUILD)/gotuner-testhost
FAKES         := $(addprefix $(BUILD)/fakes/,libnccl.so librccl.so libframework.so libcuda.so.1) \
                 $(foreach abi,3 4 5,$(BUILD)/fakes/libnccl-profiler-v$(abi).so) \
                 $(foreach abis,2 3 4 5 6 7 36,$(BUILD)/fakes/libnccl-tuner-v$(abis).so)
LIBRARY_TESTS := $(LIBRARY) $(BUILD)/libgotuner-testbuild.so $(HOST) $(FAKES)
ALL_TESTS     := $(LIBRARY_TESTS) $(COMMAND) $(addprefix $(BUILD)/standin/,all_reduce_perf job script)

.PHONY: all run bench install install-test dist clean help library-tests \
        test test-long test-verbose test-memory test-configs test-gpu test-gpu-tune test-dist test-containers \
        dist-tools coverage lint

all: $(LIBRARY) $(COMMAND) $(NOTICES) ## build the library, the command and their third-party notices

# The version names the commit. This file is missing exactly when the last build was of another one.
$(BUILD)/commit-$(COMMIT):
	@mkdir -p $(@D)
	@rm -f $(BUILD)/commit-*
	@touch $@

$(BUILD)/libgotuner-testbuild.so: override TAGS := $(TAGS),testbuild
$(LIBRARY) $(BUILD)/libgotuner-testbuild.so: $(SOURCES)
	$(GO_BUILD) -buildmode=c-shared -ldflags "$(STAMP) $(LIB_FLAGS)" -o $@ ./plugin
	@rm -f $(@:.so=.h) && touch $@

$(COMMAND): $(SOURCES)
	$(GO_BUILD) -ldflags '$(STAMP)' -o $@ ./cmd/gotuner
	@touch $@

# The generator runs on this machine, whatever the binaries were built for.
$(NOTICES): $(LIBRARY) $(COMMAND) $(wildcard scripts/notices/*.go)
	CGO_ENABLED=0 GOOS= GOARCH= $(GO) run ./scripts/notices $(LIBRARY) $(COMMAND) >$@.new
	@mv $@.new $@

$(HOST): $(wildcard test/host/*.[ch]) test/host/fakes/cuda.h $(HEADERS)
	@mkdir -p $(@D)
	$(C_PROGRAM)

# Libraries that call the plugin in the tests. libframework.so hides its own NCCL, and depends on another.
# Their search path is absolute, because valgrind reports the loader's own reads as it expands $ORIGIN.
FAKE = $(C_PROGRAM) -shared -fPIC -Wl,-Bsymbolic,--no-as-needed,-rpath,'$(abspath $(@D))' -L$(@D)

$(BUILD)/fakes/libnccl.so: test/host/fakes/nccl.c
	@mkdir -p $(@D)
	$(FAKE)

$(BUILD)/fakes/libhip.so: test/host/fakes/hip.c
	@mkdir -p $(@D)
	$(FAKE)

$(BUILD)/fakes/librccl.so: test/host/fakes/nccl.c $(BUILD)/fakes/libhip.so
	$(FAKE) -lhip

$(BUILD)/fakes/libframework.so: test/host/fakes/nccl.c $(BUILD)/fakes/libnccl.so
	$(FAKE) -lnccl -fvisibility=hidden

$(BUILD)/fakes/libcuda.so.1: test/host/fakes/cuda.c test/host/fakes/cuda.h
	@mkdir -p $(@D)
	$(FAKE) -Wl,-soname,$(@F)

$(BUILD)/fakes/libnccl-tuner-v%.so: test/host/fakes/tuner.c $(HEADERS)
	@mkdir -p $(@D)
	$(FAKE) -DABIS=$*

$(BUILD)/fakes/libnccl-profiler-v%.so: test/host/fakes/profiler.c $(HEADERS)
	@mkdir -p $(@D)
	$(FAKE) -DABI=$*

$(BUILD)/bench: test/bench/bench.c test/host/tuner.c test/host/tuner.h test/host/play.h $(HEADERS)
	@mkdir -p $(@D)
	$(C_PROGRAM)

$(BUILD)/standin/all_reduce_perf: test/standin/standin.c test/host/tuner.c test/host/tuner.h $(HEADERS)
	@mkdir -p $(@D)
	$(C_PROGRAM)

# It exports its symbols, because the plugin looks for ncclGetVersion in whatever calls it.
$(BUILD)/standin/job: $(wildcard test/standin/job/*.[ch]) test/host/tuner.c test/host/tuner.h $(HEADERS) \
                      $(BUILD)/fakes/libcuda.so.1
	@mkdir -p $(@D)
	$(C_PROGRAM) -rdynamic -Wl,-rpath,'$(abspath $(BUILD))/fakes'

$(BUILD)/standin/script: $(wildcard test/standin/script/*.[ch] test/standin/job/profiler.[ch]) test/standin/job/job.h \
                         test/host/tuner.c test/host/tuner.h $(HEADERS) $(BUILD)/fakes/libcuda.so.1
	@mkdir -p $(@D)
	$(C_PROGRAM) -Itest/standin/job -rdynamic -Wl,-rpath,'$(abspath $(BUILD))/fakes'

$(BUILD)/empty.so: test/bench/empty.c $(HEADERS)
	@mkdir -p $(@D)
	$(C_PROGRAM) -shared -fPIC

run: $(LIBRARY) $(HOST) ## load the library with CONFIG, and print its decisions for NODES and RANKS
	@NCCL_TUNER_CONFIG_FILE='$(CONFIG)' $(HOST) $(LIBRARY) $(NODES) $(RANKS)

bench: $(BUILD)/bench $(BUILD)/empty.so $(LIBRARY) ## time the library against an empty plugin, and PEER=some.so
	$(BUILD)/bench $(abspath $(BUILD)/empty.so $(LIBRARY) $(PEER))

# Under valgrind on a busy machine, the tests outlast Go's usual limit of ten minutes.
GO_TEST  = $(GO) test -count=1 -timeout 1h -run '(?i)$(TEST_CASE)' $(TEST_FLAGS)
VALGRIND = valgrind -q --fair-sched=yes --leak-check=full --error-exitcode=99 \
           --suppressions=$(CURDIR)/test/valgrind.supp
# Valgrind is slow to start, so it leaves out the tests that only vary the input or the timing.
SLOW_UNDER_VALGRIND := Forms|Refused|SteeredRanks|EveryWidth/[IU](8|16|32)|Agrees?/seed([1-7]|1[0-5])$$

library-tests: $(LIBRARY_TESTS)

# Most of the command's tests wait, so more of them run at once than a small machine has cores. They also start first.
PARALLEL ?= 8

test: $(ALL_TESTS) ## run the quick tests that need no GPU; TEST_CASE=name picks tests
	$(GO_TEST) -parallel $(PARALLEL) -p 3 -short ./test/command ./...

test-long: $(ALL_TESTS) ## run those and the long ones: simulations, Slurm and whole builds
	$(GO_TEST) -parallel $(PARALLEL) ./...

test-verbose: TEST_FLAGS += -v
test-verbose: test ## run the quick tests, with the plugin's log

test-memory: $(LIBRARY_TESTS) ## run the library's tests under valgrind and ASan, which must catch planted faults
	$(GO_TEST) ./test/library -skip '$(SLOW_UNDER_VALGRIND)' -args -checker '$(VALGRIND)' -catches leak,c-overrun
	$(MAKE) library-tests BUILD=$(BUILD)/asan GO_FLAGS='-trimpath -asan' LDFLAGS=-fsanitize=address
	$(GO_TEST) ./test/library -args -build $(abspath $(BUILD)/asan) -checker env -catches leak,c-overrun,go-overrun

# A GPU host may have no Go, and then tests the files that were copied to it.
GPU_BUILD = $(if $(shell command -v $(GO)),all)
GPU_TEST  = GOTUNER_BUILD='$(BUILD)' GOTUNER_LIBNCCL='$(LIBNCCL)' GOTUNER_TEST_BASE='$(BASE_TUNER)' \
            $(PYTHON) -m unittest discover --start-directory test/gpu --verbose --failfast $(addprefix -k ,$(TEST_CASE))

test-gpu: $(GPU_BUILD) ## test on one GPU, under PyTorch's NCCL or LIBNCCL=some/libnccl.so, and over any BASE_TUNER
	$(GPU_TEST)

test-gpu-tune: $(GPU_BUILD) ## tune real jobs on one GPU; the timed ones need a LIBNCCL of 2.30 or later
	$(GPU_TEST) --pattern 'tune_*_test.py'

test-configs: ## write sample rule files to play with, in build/configs
	scripts/sample-configs $(BUILD)/configs

coverage: ## measure Go and C line coverage; the report is in build/coverage
	scripts/coverage $(BUILD)/coverage

$(TOOLS)/bin:
	micromamba create -qy -p $(abspath $(TOOLS)) -c conda-forge golangci-lint=2.12.2 ruff=0.16.9 mypy=2.3.0

CHECK_C = $(CC) -fsyntax-only $(WARNINGS) -Wshadow -Werror -D_GNU_SOURCE= -Inccl_headers -Icosttable

lint: | $(TOOLS)/bin ## lint all Go, C and Python; installs pinned linters with micromamba
	$(TOOLS)/bin/golangci-lint run
	$(GO) vet -tags testbuild,coverage ./...
	$(CHECK_C) $(addprefix -I,plugin internal/job/stats internal/job/trace) $(filter-out test/%,$(filter %.c,$(C_FILES)))
	$(CHECK_C) $(addprefix -I,test/host test/standin/job) $(filter test/%.c,$(C_FILES))
	@awk '{gsub(/\t/, "    ")} length > 120 {print FILENAME ":" FNR ": over 120 columns"; failed = 1} \
		END {exit failed}' $(C_FILES)
	$(TOOLS)/bin/ruff check --no-cache --line-length 120 --select E,F,W,B,I,UP scripts test/gpu test/standin
	$(TOOLS)/bin/mypy --cache-dir $(BUILD)/mypy --strict --ignore-missing-imports --python-version 3.11 scripts test/gpu test/standin

install: all ## install under PREFIX, staged in DESTDIR
	install -D -m 755 $(COMMAND) '$(DESTDIR)$(PREFIX)/bin/gotuner'
	install -D -m 755 $(LIBRARY) '$(DESTDIR)$(PREFIX)/lib/libgotuner.so'
	ln -sf libgotuner.so '$(DESTDIR)$(PREFIX)/lib/libnccl-tuner-gotuner.so'
	install -d '$(DESTDIR)$(PREFIX)/lib/gotuner'
	ln -sf ../libgotuner.so '$(DESTDIR)$(PREFIX)/lib/gotuner/libgotuner.so'
	install -D -m 644 -t '$(DESTDIR)$(PREFIX)/include' nccl_headers/gotuner.h
	install -D -m 644 -t '$(DESTDIR)$(PREFIX)/share/gotuner/configs' configs/*
	install -D -m 644 -t '$(DESTDIR)$(PREFIX)/share/doc/gotuner' $(NOTICES)

install-test: $(HOST) ## install the test host and the library's tests, to run against an installed library
	$(GO) test -c -o $(BUILD)/gotuner-library-tests ./test/library
	install -D -m 755 -t '$(DESTDIR)$(PREFIX)/libexec/gotuner' $(HOST) $(BUILD)/gotuner-library-tests

# This machine's architecture, and any other that has a cross compiler here.
NATIVE        := $(shell uname -m)
ARCHITECTURES ?= $(sort $(NATIVE) $(foreach a,x86_64 aarch64,$(if $(shell command -v $(a)-linux-gnu-gcc),$(a))))
DIST_TOOLS     = $(GO) gcc micromamba $(addsuffix -linux-gnu-gcc,$(filter-out $(NATIVE),$(ARCHITECTURES)))
WITH_PACKERS   = PATH="$(abspath $(PACKERS))/bin:$$PATH"

dist-tools:
	@for tool in $(DIST_TOOLS); do command -v $$tool >/dev/null || { echo "make dist needs $$tool"; exit 1; }; done

$(SYSROOTS): | dist-tools
	micromamba create -qy -p $(abspath $@) -c conda-forge sysroot_linux-64=2.28 sysroot_linux-aarch64=2.28

$(PACKERS)/bin/nfpm: | dist-tools
	micromamba create -qy -p $(abspath $(PACKERS)) -c conda-forge wheel=0.45.1 pip
	CGO_ENABLED=0 GOBIN=$(abspath $(@D)) $(GO) install github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.45.2

dist: dist-tools | $(SYSROOTS) $(PACKERS)/bin/nfpm ## build a tarball, a wheel, a deb and an rpm for ARCHITECTURES, in dist
	$(WITH_PACKERS) scripts/dist $(abspath $(SYSROOTS)) $(ARCHITECTURES)

test-dist: ARCHITECTURES = x86_64 aarch64
test-dist: dist $(BUILD)/standin/job ## install and try each package, and run the arm64 library's tests under qemu-user
	$(GO) test -count=1 ./test/command -run TestPackage -args -dist $(abspath dist) -packers $(abspath $(PACKERS))/bin
	$(GO_TEST) ./test/library -args -build $(abspath $(BUILD)/dist/aarch64) \
		-library $(abspath $(BUILD)/dist/aarch64/libgotuner.so) \
		-emulator 'qemu-aarch64 -L $(abspath $(SYSROOTS))/aarch64-conda-linux-gnu/sysroot'

$(CLUSTER)/bin:
	micromamba create -qy -p $(abspath $(CLUSTER)) -c conda-forge \
		apptainer=1.4.5 kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd

test-containers: $(ALL_TESTS) | $(CLUSTER)/bin ## tune in Apptainer, and have Kubernetes validate the manual's manifests
	$(GO) test -count=1 -v ./test/command -run TestContainers -args -cluster $(abspath $(CLUSTER))/bin

clean: ## remove what was built
	rm -rf $(BUILD) dist

help: ## list these targets
	@grep -h '^[a-z-]*:.*##' $(MAKEFILE_LIST) | sed 's/:.*## /\t/' | expand -t 17
