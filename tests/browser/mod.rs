//! The page of `berth report`, in headless Chromium. `make test-browser` runs these.

mod driver;

use std::fs;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use self::driver::{Browser, ENTER, TAB};
use crate::support::*;

fn report_of(cluster: &[Value]) -> NamedTempFile {
    let prices = json!({"nodes": [{"labels": {"pool": "general"}, "hourly": 0.38}, {"labels": {"pool": "spot"}, "hourly": 0.12}]});
    let page = NamedTempFile::with_suffix(".html").unwrap();
    on_files(
        &format!("report -o {}", path(&page)),
        &json!({"prices": prices}),
        cluster,
        &[],
    )
    .succeeded();
    page
}

fn pooled_node(name: &str, zone: &str, pool: &str) -> Value {
    sized_node(name, zone, 8).with(json!({"metadata": {"labels": {"pool": pool}}}))
}

fn app(namespace: &str, name: &str, cpus: usize) -> Value {
    pod(name)
        .within(namespace)
        .requesting(json!({"cpu": cpus.to_string(), "memory": format!("{}Gi", 3 * cpus)}))
}

/// Six nodes, with a workload for each kind of trouble.
fn shop() -> Vec<Value> {
    let nodes = ["a1", "a2", "b1", "b2", "c1", "c2"].map(|name| {
        let pool = if name.ends_with('1') {
            "general"
        } else {
            "spot"
        };
        pooled_node(name, &format!("eu-1{}", &name[..1]), pool)
    });
    let web = app("shop", "web", 2).spec(spread_over(ZONE, "web", json!({})));
    let on_ssd = app("data", "search", 1).spec(json!({"nodeSelector": {"disk": "ssd"}}));
    [
        nodes.to_vec(),
        replicas_on("ReplicaSet", &app("shop", "checkout", 3), &["a1", "a2"]),
        replicas_on("ReplicaSet", &web, &["a1", "b1", "c1"]),
        replicas_on("StatefulSet", &app("data", "db", 2), &["b1", "c2"]),
        replicas_on("ReplicaSet", &on_ssd, &["b2"]),
        vec![app("data", "train", 12)],
    ]
    .concat()
}

#[track_caller]
fn assert_is_quiet(browser: &Browser, page: &NamedTempFile) {
    assert_eq!(browser.console(), [""; 0]);
    assert_eq!(browser.requests(), [format!("file://{}", path(page))]);
}

#[test]
#[ignore = "needs Chromium; `make test-browser` runs this"]
fn a_reader_filters_by_namespace_and_picks_a_zone() {
    let page = report_of(&shop());
    let browser = Browser::start();
    browser.open(page.path());
    assert_has(&browser.text("#outage-table"), "data/db");
    assert_has(&browser.text("#finding-table"), "data/search-0");
    assert_has(&browser.text("#pending-table"), "data/train");
    assert_has(&browser.text("#cost-tables"), "general\t3\t1.14\t820.80");

    browser.click("#map button");
    assert_has(
        &browser.text("#picked"),
        "Without eu-1a: 1 workload down, 1 short",
    );
    assert_has(&browser.text("#picked"), "zone=even");
    if std::env::var_os("UPDATE").is_some() {
        fs::write(root("docs/report.png"), browser.screenshot()).unwrap();
    }

    browser.click("#namespace option[value=shop]");
    assert!(!browser.text("main").contains("data/"));
    assert_has(&browser.text("#outage-table"), "shop/checkout");
    browser.click("#namespace option[value=data]");
    assert_has(
        &browser.text("#picked"),
        "No workload goes down or is left short in data.",
    );
    assert_is_quiet(&browser, &page);
}

#[test]
#[ignore = "needs Chromium; `make test-browser` runs this"]
fn the_keyboard_picks_a_zone_and_the_page_follows_the_colour_scheme() {
    let page = report_of(&shop());
    let browser = Browser::start();
    browser.open(page.path());
    let is_on_zone = || browser.evaluate("document.activeElement.innerText") == "eu-1b";
    let tabs = (0..20).position(|_| {
        browser.press(TAB);
        is_on_zone()
    });
    assert!(tabs.is_some());
    browser.press(ENTER);
    assert_has(&browser.text("#picked"), "Without eu-1b");
    assert!(is_on_zone());

    let backgrounds = ["light", "dark"].map(|scheme| {
        browser.prefer(scheme);
        browser.evaluate("getComputedStyle(document.body).backgroundColor")
    });
    assert_eq!(backgrounds, ["rgb(255, 255, 255)", "rgb(17, 21, 26)"]);
    assert_is_quiet(&browser, &page);
}

#[test]
#[ignore = "needs Chromium; `make test-browser` runs this"]
fn names_stay_text_on_a_large_cluster() {
    let markup = "</script><img src=x onerror=alert(1)>";
    let mut cluster: Vec<_> = (0..300)
        .map(|number| {
            pooled_node(
                &format!("{markup}{number}"),
                &format!("{markup}{}", number % 3),
                markup,
            )
        })
        .collect();
    let nodes = [format!("{markup}0"), format!("{markup}3")];
    cluster.extend(replicas_on(
        "ReplicaSet",
        &pod(markup).within(markup),
        &[&nodes[0], &nodes[1]],
    ));
    let page = report_of(&cluster);
    let browser = Browser::start();
    browser.open(page.path());
    browser.click("#map button");
    browser.click("#map summary");
    until("the list of nodes", || {
        browser.text("#map details").contains(&nodes[0])
    });
    assert_has(&browser.text("#picked"), &format!("{markup}/{markup}"));
    assert_eq!(
        browser.evaluate("[document.images.length, document.querySelectorAll('.square').length]"),
        json!([0, 300])
    );
    assert_is_quiet(&browser, &page);
}
