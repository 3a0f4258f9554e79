//! `berth audit`.

use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail};
use clap::{Args, ValueEnum};

use super::{ExitStatus, OutputFormat, evict::Evictor, fail, print, print_styled};
use crate::{
    annotation,
    audit::{
        self, Change, Executor, Outcome, WhatIf,
        policy::{Policy, Scope, file::Reader},
    },
    cluster::{self, Evictions},
    config::Config,
    load::{ClusterFlags, ClusterSource, inputs},
    model::{Detail, Effect, Kind, LabelSelector},
    render::{audit as render, print_warning},
};

/// Find running pods that break their constraints, and say what to do about each
#[derive(Args)]
#[command(
    after_help = "Examples:\n  berth audit\n  berth audit --if-gone zone=eu-1a\n  berth audit --policy descheduler.yaml --evict"
)]
pub struct Audit {
    /// Only this namespace's pods and workloads
    #[arg(short, long)]
    namespace: Option<String>,

    /// Those of every namespace, as by default
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,

    /// Only pods with these labels, as in app=web,tier!=db
    #[arg(short = 'l', long, value_parser = annotation::plain_selector)]
    selector: Option<LabelSelector>,

    /// A DeschedulerPolicy that decides which pods are evicted
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,

    /// Carry the plan out, through the Eviction API
    #[arg(long)]
    evict: bool,

    /// Have the API server check each eviction, and evict nothing
    #[arg(long, value_name = "MODE", requires = "evict", num_args = 0..=1, require_equals = true, default_missing_value = "server")]
    dry_run: Option<DryRun>,

    /// Exit with 0 even if there are findings, as a scheduled job should
    #[arg(long)]
    exit_zero: bool,

    /// How to print the findings
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: OutputFormat,

    #[command(flatten)]
    what_ifs: WhatIfs,

    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum DryRun {
    Server,
}

#[derive(Args)]
#[command(
    next_help_heading = "What if (NODES is names, as in a1,a2, or a selector, as in zone=eu-1a)"
)]
struct WhatIfs {
    /// Pretend that the nodes get a taint, written KEY=VALUE:EFFECT
    #[arg(long = "if-tainted", num_args = 2, value_names = ["NODES", "TAINT"])]
    tainted: Vec<String>,

    /// Pretend that they get a label, written KEY=VALUE, or lose one, written KEY-
    #[arg(long = "if-labelled", alias = "if-labeled", num_args = 2, value_names = ["NODES", "LABEL"])]
    labelled: Vec<String>,

    /// Pretend that they are drained and gone
    #[arg(long = "if-gone", value_name = "NODES")]
    gone: Vec<String>,
}

impl WhatIfs {
    fn read(&self) -> anyhow::Result<Vec<WhatIf>> {
        let mut what_ifs = Vec::new();
        let flags: [(_, _, fn(&str) -> _); 2] = [
            ("--if-tainted", &self.tainted, Change::taint),
            ("--if-labelled", &self.labelled, Change::label),
        ];
        for (flag, words, parse) in flags {
            for [nodes, change] in words.as_chunks().0 {
                what_ifs.push(WhatIf {
                    nodes: nodes.clone(),
                    change: parse(change).map_err(|fault| anyhow!("{flag}: {fault}"))?,
                });
            }
        }
        what_ifs.extend(self.gone.iter().map(|nodes| WhatIf {
            nodes: nodes.clone(),
            change: Change::Gone,
        }));
        Ok(what_ifs)
    }
}

impl Audit {
    pub(super) fn run(self, config: &Config) -> anyhow::Result<ExitStatus> {
        let (policy, what_ifs) = (
            self.policy
                .as_deref()
                .map_or_else(|| Ok(Policy::berths_own()), policy)?,
            self.what_ifs.read()?,
        );
        if self.evict && !what_ifs.is_empty() {
            bail!("--evict cannot act on a what-if; leave out one of them");
        }
        for what_if in what_ifs.iter().filter(|_| self.policy.is_none()) {
            if let Change::Taint(taint) = &what_if.change
                && taint.effect != Effect::NoExecute
                && taint.is_transient(&config.transient_taints)
            {
                print_warning(format_args!(
                    "{taint} is a passing taint, which moves no pod; for a drain, use --if-gone"
                ));
            }
        }
        let loader = self.cluster.open()?;
        let live = match &loader.source {
            ClusterSource::Files(_) if self.evict => {
                bail!("--evict needs the live cluster; leave out --cluster")
            }
            ClusterSource::Live(api, runtime) if self.evict => Some((api, runtime)),
            _ => None,
        };
        let kinds: Vec<_> = Kind::ALL
            .iter()
            .copied()
            .filter(|kind| *kind != Kind::Definition)
            .collect();
        let cluster = loader.load(&kinds, Detail::Records)?;
        let is_blind = cluster
            .sync_errors()
            .any(|(kind, _)| matches!(kind, Kind::Node | Kind::Pod));
        if let Some(name) = self.namespace.as_deref() {
            inputs::warn_of_unknown_namespace(name, &cluster);
        }
        let namespaces = self.namespace.iter().map(Into::into).collect();
        let scope = Scope {
            namespaces,
            labels: self.selector.unwrap_or_default(),
            ..Scope::default()
        };

        let evictor = live.map(|(api, runtime)| {
            let evictions = Evictions {
                api,
                dry_run: self.dry_run.is_some(),
                grace_seconds: policy.grace_seconds,
            };
            Evictor::new(evictions, runtime, policy.emit_failure_events)
        });
        let mut evictor = evictor.transpose()?;
        let audit = audit::Audit {
            config,
            policy: &policy,
            scope: &scope,
            what_ifs: &what_ifs,
            now: cluster::now(),
        };
        let report = audit
            .run(
                cluster,
                evictor.as_mut().map(|evictor| evictor as &mut dyn Executor),
            )
            .map_err(anyhow::Error::msg)?;
        match self.output {
            OutputFormat::Text => print_styled(|out| render::text(out, &report)),
            OutputFormat::Json => print(|out| render::json(out, &report)),
        }?;

        let errors = report
            .findings
            .iter()
            .filter(|finding| finding.outcome.as_ref().is_some_and(Outcome::is_error))
            .count();
        Ok(match report.incomplete {
            Some(hole) if self.evict => fail(format_args!(
                "nothing was evicted, since the view is incomplete: {hole}"
            )),
            Some(hole) if is_blind => fail(format_args!("the audit is incomplete: {hole}")),
            _ if errors > 0 => fail(format_args!(
                "{errors} of the evictions failed or were not tried; the report tells which"
            )),
            _ => ExitStatus::findings_if(!report.findings.is_empty() && !self.exit_zero),
        })
    }
}

fn policy(path: &Path) -> anyhow::Result<Policy> {
    let read = inputs::only_document(path, "the policy", |document| {
        let mut reader = Reader {
            selector: annotation::plain_selector,
            warnings: Vec::new(),
        };
        let policy = reader
            .policy(document.json()?)
            .map_err(|error| document.error(&error))?;
        for warning in &reader.warnings {
            print_warning(document.error(warning));
        }
        Ok(policy)
    });
    read?.ok_or_else(|| {
        anyhow!(
            "{}: it is empty; write a DeschedulerPolicy, or leave out --policy",
            path.display()
        )
    })
}
