//! The results of `berth price`.

use std::io::{self, Write};

use itertools::Itertools;
use serde_json::{Value, json};
use tabwriter::TabWriter;

use crate::{
    decide::Cost,
    model::{Name, Node, Workload},
    price::{HOURS_A_MONTH, Price, PriceLists, Provenance, Provider, instance_type},
    text::one_line,
};

pub struct Bill<'a> {
    pub nodes: Vec<(&'a Node, Option<Price>)>,
    pub workloads: Vec<(Workload, Cost)>,
    pub hours: Option<f64>,
    pub lists: &'a PriceLists,
}

#[expect(clippy::cast_precision_loss, reason = "prices are approximate")]
fn of_workload(cost: &Cost) -> Option<f64> {
    Some(cost.pod?.hourly * cost.replicas as f64)
}

/// The sum of those that are known, if any is, and whether some are not.
fn total(prices: impl Iterator<Item = Option<f64>>) -> (Option<f64>, bool) {
    prices.fold((None, false), |(sum, is_partial), price| {
        (
            price.map(|price| price + sum.unwrap_or(0.0)).or(sum),
            is_partial || price.is_none(),
        )
    })
}

impl Bill<'_> {
    /// By the hour, by the month, and for `--hours`, which is billed in whole minutes.
    fn periods(&self, hourly: Option<f64>) -> [Option<f64>; 3] {
        let asked = self.hours.map(|hours| (hours * 60.0 - 1e-9).ceil() / 60.0);
        [Some(1.0), Some(HOURS_A_MONTH), asked].map(|hours| Some(hourly? * hours?))
    }

    fn totals(&self) -> [(Option<f64>, bool); 2] {
        [
            total(
                self.nodes
                    .iter()
                    .map(|(_, price)| Some(price.as_ref()?.hourly)),
            ),
            total(self.workloads.iter().map(|(_, cost)| of_workload(cost))),
        ]
    }

    fn sources(&self) -> impl Iterator<Item = (&'static str, &Provenance)> {
        let prices = self
            .nodes
            .iter()
            .map(|(_, price)| *price)
            .chain(self.workloads.iter().map(|(_, cost)| cost.pod));
        prices
            .filter_map(|price| price?.list)
            .sorted()
            .dedup()
            .map(|provider| match provider {
                Provider::Gce => ("gce", &self.lists.gce.provenance),
                Provider::Aws => ("aws", &self.lists.aws.provenance),
                Provider::Azure => ("azure", &self.lists.azure.provenance),
            })
    }

    pub fn json(&self, out: &mut dyn Write) -> io::Result<()> {
        let priced = |mut fields: Value, hourly| {
            [fields["hourly"], fields["monthly"], fields["period"]] =
                self.periods(hourly).map(|price| json!(price));
            fields
        };
        let place = |place: &Option<(Name, Price)>| {
            place
                .as_ref()
                .map(|(name, price)| json!({"name": name, "hourly": price.hourly}))
        };
        let nodes = self.nodes.iter().map(|(node, price)| {
            priced(
                json!({"name": node.name, "instanceType": instance_type(&node.labels)}),
                price.map(|price| price.hourly),
            )
        });
        let workloads = self.workloads.iter().map(|(workload, cost)| {
            let fields = json!({
                "kind": workload.kind.name(), "namespace": workload.metadata.namespace, "name": workload.display_name, "replicas": cost.replicas,
                "cheapest": place(&cost.cheapest), "cheapestUnconstrained": place(&cost.cheapest_unconstrained),
            });
            priced(fields, of_workload(cost))
        });
        let [of_nodes, of_workloads] = self
            .totals()
            .map(|(hourly, is_partial)| priced(json!({"partial": is_partial}), hourly));
        let lists = self.sources().map(|(provider, list)| json!({"provider": provider, "source": list.source, "region": list.region, "date": list.date}));
        let (nodes, workloads, lists) = (
            nodes.collect_vec(),
            workloads.collect_vec(),
            lists.collect_vec(),
        );
        writeln!(
            out,
            "{:#}",
            json!({"nodes": nodes, "workloads": workloads, "totals": {"nodes": of_nodes, "workloads": of_workloads}, "hours": self.hours, "listPrices": lists})
        )
    }

    pub fn text(&self, out: &mut dyn Write) -> io::Result<()> {
        let [of_nodes, of_workloads] = self.totals();
        let named = |workload: &Workload| {
            format!(
                "{} {}/{}",
                workload.kind.name(),
                workload.metadata.namespace,
                workload.display_name
            )
        };
        let nodes = self.nodes.iter().map(|(node, price)| {
            (
                node.name.to_string(),
                instance_type(&node.labels).map_or("-", Name::as_str).into(),
                price.map(|price| price.hourly),
            )
        });
        self.table(out, "NODE\tTYPE", nodes.collect(), of_nodes)?;
        let workloads = self.workloads.iter().map(|(workload, cost)| {
            (
                named(workload),
                cost.replicas.to_string(),
                of_workload(cost),
            )
        });
        self.table(out, "WORKLOAD\tREPLICAS", workloads.collect(), of_workloads)?;
        for (workload, cost) in &self.workloads {
            if let Some(((own, price), (other, free))) = cost
                .cheapest
                .as_ref()
                .zip(cost.cheapest_unconstrained.as_ref())
                .filter(|(own, other)| own.1.hourly > other.1.hourly)
            {
                let line = format!(
                    "{}: the cheapest place that it may use is {own} at ${:.4} an hour; without its constraints, {other} at ${:.4}.",
                    named(workload),
                    price.hourly,
                    free.hourly
                );
                writeln!(out, "{}", one_line(&line))?;
            }
        }
        self.sources().try_for_each(|(provider, list)| {
            writeln!(
                out,
                "These are {provider} list prices, not your bill: {}, {}. Source: {}.",
                list.region, list.date, list.source
            )
        })
    }

    fn table(
        &self,
        out: &mut dyn Write,
        head: &str,
        mut rows: Vec<(String, String, Option<f64>)>,
        (sum, is_partial): (Option<f64>, bool),
    ) -> io::Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        rows.push((
            if is_partial {
                "total (partial)"
            } else {
                "total"
            }
            .into(),
            String::new(),
            sum,
        ));
        let mut table = TabWriter::new(&mut *out);
        writeln!(
            table,
            "{head}\tHOUR\tMONTH{}",
            self.hours
                .map_or_else(String::new, |hours| format!("\t{hours} HOURS"))
        )?;
        for (name, detail, hourly) in rows {
            let prices = self
                .periods(hourly)
                .into_iter()
                .zip([4, 2, 4])
                .take(2 + usize::from(self.hours.is_some()));
            let mut prices = prices.map(|(price, digits)| {
                price.map_or_else(|| "unknown".into(), |price| format!("${price:.digits$}"))
            });
            writeln!(
                table,
                "{}\t{}\t{}",
                one_line(&name),
                one_line(&detail),
                prices.join("\t")
            )?;
        }
        writeln!(table).and_then(|()| table.flush())
    }
}
