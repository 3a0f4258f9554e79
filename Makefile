.PHONY: help demo playground debug-image test test-browser test-kubelet lint image release check-install manual manifests certs differential fuzz soak bench bench-live bench-micro

TARGET := $(or $(CARGO_TARGET_DIR),$(CURDIR)/target)
DEBUG_IMAGE = $(TARGET)/debug/berth.oci.tar
SCRIPTS = .ci/run certs/generate $(wildcard scripts/*)
BENCH = cargo bench --locked --features internals --bench
STATIC = --locked --bin berth -- -C target-feature=+crt-static

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 16

demo: ## Watch a real kube-apiserver call berth
	cargo build --locked --bin berth
	@scripts/demo "$(TARGET)/debug/berth"

playground: ## Open a shell with a local cluster that has berth, for docs/tutorial.md
	cargo build --locked --bin berth
	@scripts/playground "$(TARGET)/debug/berth"

debug-image:
	cargo rustc $(STATIC)
	scripts/image "$(TARGET)/debug/berth" "$(DEBUG_IMAGE)"

test: debug-image ## Run every test that needs no root, those behind a real control plane too
	cargo test --locked
	IMAGE="$(DEBUG_IMAGE)" cargo test --locked --test main project::image -- --ignored

test-browser: ## Open the report in headless Chromium; needs chromium and chromedriver
	cargo test --locked --test main browser:: -- --ignored

test-kubelet: ## Run the image and the chart under a real kubelet; needs root
	@scripts/node --check
	@scripts/tools helm >/dev/null
	@$(MAKE) --no-print-directory debug-image
	released="$$(scripts/released "$(TARGET)")" && RELEASED="$$released" IMAGE="$(DEBUG_IMAGE)" \
	  cargo test --locked --test main kubelet:: -- --ignored --test-threads 1

lint: ## Check the format, and run clippy and shellcheck
	cargo fmt --check
	cargo fmt --check --manifest-path fuzz/Cargo.toml
	cargo clippy --locked --all-targets --all-features -- -D warnings
	cargo clippy --manifest-path fuzz/Cargo.toml --target-dir "$(TARGET)" -- -D warnings
	shellcheck $(SCRIPTS)

image: ## Build target/berth.oci.tar, with no Docker engine
	cargo rustc --profile release-lto $(STATIC)
	@scripts/image "$(TARGET)/release-lto/berth" "$(TARGET)/berth.oci.tar"

release: ## Build an archive for this machine and its krew manifest, in target/dist; URL=... is where it will be
	cargo rustc --profile release-lto $(if $(filter Linux,$(shell uname)),$(STATIC),--locked --bin berth)
	@scripts/release "$(TARGET)/release-lto/berth" "$(TARGET)/dist" $(URL)

check-install: ## Install from git and from the packaged crate, and use each outside the checkout
	@scripts/check-install "$(TARGET)"

manual: ## Write the output of the manual's examples into it
	UPDATE=1 cargo test --locked --test main project::manual

manifests: ## Write deploy/berth.yaml from the chart
	PATH="$$(scripts/tools helm)"; rendered="$$(helm template berth deploy/chart)" && \
	  printf '# Written by `make manifests` from deploy/chart.\n%s\n' "$$rendered" >deploy/berth.yaml

certs: ## Make a development CA and serving pair in certs/out
	@certs/generate

differential: ## Put random pods, plans and outages to berth and to kube-scheduler; SEEDS=1..41 and KUBE_VERSION=1.33.4 choose which
	cargo test --locked --test main many_seeds -- --ignored --nocapture

fuzz: ## Run each fuzz target for ten minutes
	@scripts/fuzz 600

soak: ## Churn pods for ten minutes, and check berth's memory
	cargo test --locked --test main live::soak -- --ignored --nocapture

bench: ## Compare berth with OPA and nginx, and at each size of cluster
	@command -v h2load >/dev/null || { apt-get update --quiet && apt-get install --yes --quiet nghttp2-client; } || \
	  { echo "Install h2load, which is part of nghttp2." >&2; exit 1; }
	$(BENCH) compare -- http placement replay audit outage files scale hard nodes limits

bench-live: ## Compare it with kube-scheduler and a policy, on a real control plane; takes ten minutes
	$(BENCH) compare -- policy scheduler devices spread

bench-micro: ## Time parsing, the rewrite and each rule
	$(BENCH) micro
