.PHONY: help demo test differential lint bench certs

TARGET := $(or $(CARGO_TARGET_DIR),$(CURDIR)/target)
SCRIPTS = .ci/run certs/generate $(wildcard scripts/*)

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 16

demo: ## Watch a real kube-apiserver call berth
	cargo build --locked
	@scripts/demo "$(TARGET)/debug/berth"

test: ## Run every test, those behind a real control plane too
	cargo test --locked

differential: ## Put 20,000 random pods to berth and to kube-scheduler; SEEDS=1..41 chooses which
	cargo test --locked --test main many_seeds -- --ignored --nocapture

lint: ## Check the format, and run clippy and shellcheck
	cargo fmt --all --check
	cargo clippy --locked --all-targets -- -D warnings
	shellcheck $(SCRIPTS)

bench: ## Measure /mutate; needs h2load
	cargo build --locked --release
	@scripts/bench "$(TARGET)/release/berth"

certs: ## Make a development CA and serving pair in certs/out
	@certs/generate
