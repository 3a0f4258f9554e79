//! The results of `berth price`, as tables and as JSON.

use std::{
    collections::BTreeSet,
    io::{self, Write},
};

use serde::Serialize;
use tabwriter::TabWriter;

use super::{TemplateJson, workload_title, write_json};
use crate::{
    decide::Cost,
    model::{Name, Node, Workload},
    price::{HOURS_PER_MONTH, Price, PriceLists, Provider, instance_type},
    text::one_line,
};

/// All that `berth price` prints.
pub struct PriceReport<'a> {
    pub nodes: Vec<PricedNode<'a>>,
    pub workloads: Vec<PricedWorkload>,
    /// The period that `--hours` asks for.
    pub hours: Option<f64>,
    pub lists: &'a PriceLists,
}

/// A node, with its price if that is known.
pub struct PricedNode<'a> {
    pub node: &'a Node,
    pub price: Option<Price>,
}

/// A workload, with what its pods and its constraints cost.
pub struct PricedWorkload {
    pub workload: Workload,
    pub cost: Cost,
}

/// One price over each period. All are absent if the price is unknown.
#[derive(Serialize)]
struct PeriodPrices {
    hourly: Option<f64>,
    monthly: Option<f64>,
    /// For `--hours`.
    period: Option<f64>,
}

/// The sum of the prices that are known.
#[derive(Serialize)]
struct PriceTotal {
    /// Whether some prices are unknown.
    partial: bool,
    #[serde(flatten)]
    prices: PeriodPrices,
}

/// Where a provider's list prices are from.
#[derive(Serialize)]
struct ListSource<'a> {
    provider: &'static str,
    source: &'a str,
    region: &'a str,
    date: &'a str,
}

impl PricedNode<'_> {
    fn hourly(&self) -> Option<f64> {
        Some(self.price?.hourly)
    }

    fn instance_type(&self) -> Option<&str> {
        instance_type(&self.node.labels).map(Name::as_str)
    }
}

impl PricedWorkload {
    /// The price of all its replicas.
    #[expect(clippy::cast_precision_loss, reason = "prices are approximate")]
    fn hourly(&self) -> Option<f64> {
        Some(self.cost.pod?.hourly * self.cost.replicas as f64)
    }
}

impl PriceReport<'_> {
    fn over_periods(&self, hourly: Option<f64>) -> PeriodPrices {
        let for_hours = |hours: f64| Some(hourly? * hours);
        PeriodPrices {
            hourly,
            monthly: for_hours(HOURS_PER_MONTH),
            period: self.hours.map(billed_hours).and_then(for_hours),
        }
    }

    fn node_total(&self) -> PriceTotal {
        self.total(self.nodes.iter().map(PricedNode::hourly))
    }

    fn workload_total(&self) -> PriceTotal {
        self.total(self.workloads.iter().map(PricedWorkload::hourly))
    }

    fn total(&self, hourly_prices: impl Iterator<Item = Option<f64>>) -> PriceTotal {
        let mut sum = None;
        let mut partial = false;
        for hourly in hourly_prices {
            match hourly {
                Some(hourly) => *sum.get_or_insert(0.0) += hourly,
                None => partial = true,
            }
        }
        PriceTotal {
            partial,
            prices: self.over_periods(sum),
        }
    }

    /// The price lists that any price in the report comes from.
    fn list_sources(&self) -> Vec<ListSource<'_>> {
        let node_prices = self.nodes.iter().map(|priced| priced.price);
        let pod_prices = self.workloads.iter().map(|priced| priced.cost.pod);
        let providers: BTreeSet<Provider> = node_prices
            .chain(pod_prices)
            .filter_map(|price| price?.list)
            .collect();

        let mut sources = Vec::new();
        for provider in providers {
            let (name, provenance) = match provider {
                Provider::Gce => ("gce", &self.lists.gce.provenance),
                Provider::Aws => ("aws", &self.lists.aws.provenance),
                Provider::Azure => ("azure", &self.lists.azure.provenance),
            };
            sources.push(ListSource {
                provider: name,
                source: &provenance.source,
                region: &provenance.region,
                date: &provenance.date,
            });
        }
        sources
    }
}

/// Time is billed in whole minutes.
fn billed_hours(hours: f64) -> f64 {
    // Without the tolerance, a rounding error could turn a whole minute into the start of the next.
    const TOLERANCE: f64 = 1e-9;
    (hours * 60.0 - TOLERANCE).ceil() / 60.0
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PriceReportJson<'a> {
    nodes: Vec<NodePriceJson<'a>>,
    workloads: Vec<WorkloadPriceJson<'a>>,
    totals: PriceTotalsJson,
    hours: Option<f64>,
    list_prices: Vec<ListSource<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct NodePriceJson<'a> {
    name: &'a str,
    instance_type: Option<&'a str>,
    #[serde(flatten)]
    prices: PeriodPrices,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct WorkloadPriceJson<'a> {
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    #[serde(flatten)]
    template: Option<TemplateJson<'a>>,
    replicas: usize,
    cheapest: Option<CheapestJson<'a>>,
    cheapest_unconstrained: Option<CheapestJson<'a>>,
    #[serde(flatten)]
    prices: PeriodPrices,
}

/// A node or a pool.
#[derive(Serialize)]
struct CheapestJson<'a> {
    name: &'a str,
    hourly: f64,
}

#[derive(Serialize)]
struct PriceTotalsJson {
    nodes: PriceTotal,
    workloads: PriceTotal,
}

/// Writes the report as JSON.
pub fn json(out: &mut dyn Write, report: &PriceReport<'_>) -> io::Result<()> {
    let nodes = report.nodes.iter().map(|priced| NodePriceJson {
        name: &priced.node.name,
        instance_type: priced.instance_type(),
        prices: report.over_periods(priced.hourly()),
    });
    let workloads = report.workloads.iter().map(|priced| {
        let PricedWorkload { workload, cost } = priced;
        WorkloadPriceJson {
            kind: workload.kind.name(),
            namespace: &workload.metadata.namespace,
            name: &workload.display_name,
            template: workload.custom_template.as_deref().map(Into::into),
            replicas: cost.replicas,
            cheapest: cost.cheapest.as_ref().map(cheapest_json),
            cheapest_unconstrained: cost.cheapest_unconstrained.as_ref().map(cheapest_json),
            prices: report.over_periods(priced.hourly()),
        }
    });
    let json = PriceReportJson {
        nodes: nodes.collect(),
        workloads: workloads.collect(),
        totals: PriceTotalsJson {
            nodes: report.node_total(),
            workloads: report.workload_total(),
        },
        hours: report.hours,
        list_prices: report.list_sources(),
    };
    write_json(out, &json)
}

fn cheapest_json((name, price): &(Name, Price)) -> CheapestJson<'_> {
    CheapestJson {
        name,
        hourly: price.hourly,
    }
}

/// Writes a table of the nodes, a table of the workloads, and the notes on both.
pub fn text(out: &mut dyn Write, report: &PriceReport<'_>) -> io::Result<()> {
    if !report.nodes.is_empty() {
        let mut table = PriceTable::start(out, "NODE\tTYPE", report.hours)?;
        for priced in &report.nodes {
            let instance_type = priced.instance_type().unwrap_or("-");
            let prices = report.over_periods(priced.hourly());
            table.row(&priced.node.name, instance_type, &prices)?;
        }
        table.finish(&report.node_total())?;
    }
    if !report.workloads.is_empty() {
        let mut table = PriceTable::start(out, "WORKLOAD\tREPLICAS", report.hours)?;
        for priced in &report.workloads {
            let replicas = priced.cost.replicas.to_string();
            let prices = report.over_periods(priced.hourly());
            table.row(&workload_title(&priced.workload), &replicas, &prices)?;
        }
        table.finish(&report.workload_total())?;
    }
    for priced in &report.workloads {
        write_cost_of_constraints(out, priced)?;
    }
    for list in report.list_sources() {
        writeln!(
            out,
            "These are {} list prices, not your bill: {}, {}. Source: {}.",
            list.provider, list.region, list.date, list.source
        )?;
    }
    Ok(())
}

/// Writes a line if the workload's constraints rule out the cheapest node or pool.
fn write_cost_of_constraints(out: &mut dyn Write, priced: &PricedWorkload) -> io::Result<()> {
    let Some((name, price)) = &priced.cost.cheapest else {
        return Ok(());
    };
    let Some((unconstrained_name, unconstrained_price)) = &priced.cost.cheapest_unconstrained
    else {
        return Ok(());
    };
    if price.hourly <= unconstrained_price.hourly {
        return Ok(());
    }
    let line = format!(
        "{}: the cheapest place that it may use is {name} at ${:.4} an hour; \
         without its constraints, {unconstrained_name} at ${:.4}.",
        workload_title(&priced.workload),
        price.hourly,
        unconstrained_price.hourly
    );
    writeln!(out, "{}", one_line(&line))
}

/// A table with two columns of text, and then a column for each period.
struct PriceTable<'a> {
    columns: TabWriter<&'a mut dyn Write>,
    has_period_column: bool,
}

impl<'a> PriceTable<'a> {
    fn start(out: &'a mut dyn Write, headings: &str, hours: Option<f64>) -> io::Result<Self> {
        let mut columns = TabWriter::new(out);
        write!(columns, "{headings}\tHOUR\tMONTH")?;
        if let Some(hours) = hours {
            write!(columns, "\t{hours} HOURS")?;
        }
        writeln!(columns)?;
        Ok(Self {
            columns,
            has_period_column: hours.is_some(),
        })
    }

    fn row(&mut self, name: &str, detail: &str, prices: &PeriodPrices) -> io::Result<()> {
        write!(self.columns, "{}\t{}", one_line(name), one_line(detail))?;
        self.price_cell(prices.hourly, 4)?;
        self.price_cell(prices.monthly, 2)?;
        if self.has_period_column {
            self.price_cell(prices.period, 4)?;
        }
        writeln!(self.columns)
    }

    fn price_cell(&mut self, price: Option<f64>, decimals: usize) -> io::Result<()> {
        match price {
            Some(price) => write!(self.columns, "\t${price:.decimals$}"),
            None => write!(self.columns, "\tunknown"),
        }
    }

    fn finish(mut self, total: &PriceTotal) -> io::Result<()> {
        let name = if total.partial {
            "total (partial)"
        } else {
            "total"
        };
        self.row(name, "", &total.prices)?;
        writeln!(self.columns)?;
        self.columns.flush()
    }
}
