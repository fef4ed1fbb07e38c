# make demo      run starling with a private PostgreSQL: generated posts, or FILES="a.csv b.json"
# make test      run every test against real servers (or test-rust, test-web)
# make lint      check formatting, and lint the Rust, SQL, shell and TypeScript
# make install   install the extension and the binary (PG_CONFIG, PREFIX, DESTDIR)
# make package   build a .deb and a tarball in target/package
# make bench     compare with other engines (ROWS, CSV, ENGINES, RELOAD, BENCH_DIR)
#
# Each first installs what it needs and lacks, and says so.

PG_CONFIG ?= pg_config
PREFIX ?= /usr/local
CARGO_TARGET_DIR ?= target
DEMO_POSTS ?= 300000

export PG_CONFIG
export PGRX_PG_CONFIG_PATH := $(PG_CONFIG)

TARGET := $(abspath $(CARGO_TARGET_DIR))
RELEASE := $(TARGET)/release
TOOLS := $(TARGET)/tools
WEB := api/web
WEB_PACKAGES := $(WEB)/node_modules/.package-lock.json
export PATH := $(TOOLS)/rust:$(PATH):$(HOME)/.cargo/bin
# Left to the shell, because PostgreSQL may be installed only after make has read this file.
PG_MAJOR = $$($(PG_CONFIG) --version | sed -E 's/^PostgreSQL ([0-9]+).*/\1/')
# One set of packages and features for every command, so that nothing is compiled twice.
WORKSPACE = --locked --workspace --no-default-features --features starling-extension/pg$(PG_MAJOR)

.PHONY: build demo test test-build test-rust test-web lint install package bench bench-tools web
.PHONY: needs-build needs-test needs-lint
.NOTPARALLEL:

build: web
	cargo build --release $(WORKSPACE) --lib --bin starling
	scripts/stage-extension "$(RELEASE)/libstarling_pg.so" "$(RELEASE)/extension"

demo: build
	"$(RELEASE)/starling" up --temporary $(or $(FILES),--sample $(DEMO_POSTS))

test: test-rust test-web

test-build: needs-test web
	cargo build $(WORKSPACE) --lib --bins --tests

test-web: test-build
	cd $(WEB) && STARLING_BINARY="$(TARGET)/debug/starling" "$(TARGET)/debug/scratch-server" npm test

test-rust: test-build
	PYTHON="$(TOOLS)/python/bin/python" cargo test $(WORKSPACE) --no-fail-fast

lint: needs-lint web
	cd $(WEB) && npm run --silent check
	cargo fmt --all --check
	shellcheck .ci/run scripts/*
	"$(TOOLS)/python/bin/sqlfluff" lint sql migrations
	cargo clippy $(WORKSPACE) --all-targets -- -D warnings

install: build
	scripts/install-files "$(RELEASE)" "$(DESTDIR)" "$(PREFIX)"

package: build
	scripts/package "$(RELEASE)" "$(TARGET)/package" $(PG_MAJOR)

bench-tools: build
	cargo build --release $(WORKSPACE) --bins

bench: bench-tools
	"$(RELEASE)/bench" --folder "$(or $(BENCH_DIR),$(TARGET)/bench)" $(if $(ROWS),--rows $(ROWS)) \
		$(if $(CSV),--csv "$(CSV)") $(if $(ENGINES),--engines "$(ENGINES)") $(if $(RELOAD),--reload "$(RELOAD)")

web: needs-build $(WEB)/dist/index.html

$(WEB)/dist/index.html: $(WEB_PACKAGES) $(shell find $(WEB)/src $(WEB)/tools)
	cd $(WEB) && npm run --silent build

$(WEB_PACKAGES): $(WEB)/package-lock.json
	cd $(WEB) && npm ci --include=dev --loglevel=error

needs-build needs-test needs-lint: needs-%:
	@scripts/install-dependencies $* "$(TOOLS)"
