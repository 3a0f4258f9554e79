"use strict";

// Draws the page from the data that data.rs describes. Every value reaches the page as a text node.

const ROWS_AT_ONCE = 15;
const MAX_NODE_CARDS = 60;
const MAX_DOMAIN_COLUMNS = 8;
const RESOURCES = ["CPU", "Memory", "Pods"];

const data = JSON.parse(byId("data").textContent);
const nodes = data.nodes.map(([name, zone, pool, fill, state, hourly, namespaces]) => (
  { name, zone, pool, fill, state, hourly, namespaces }
));
const workloads = data.workloads.map(([namespace, kind, name, running]) => ({ namespace, kind, name, running }));
const levels = data.levels.map((level) => ({
  ...level,
  impacts: level.impacts.map(([domain, workload, lost, stranded, cause, fix]) => ({
    domain: level.domains[domain][0],
    workload: workloads[workload],
    lost,
    stranded,
    isDown: lost === workloads[workload].running,
    notes: [cause, fix].filter((note) => note !== null).map((note) => data.sentences[note]),
  })),
}));
const zoneLevel = levels.find((level) => level.name === data.zoneLevel);

// What the reader has chosen. An empty namespace stands for all.
const chosen = { namespace: "", zone: null, level: zoneLevel ?? levels[0] };

// Building blocks

function byId(id) {
  return document.getElementById(id);
}

function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    made.setAttribute(name, value);
  }
  for (const child of children.flat()) {
    made.append(child);
  }
  return made;
}

function button(label, onClick, attributes = {}) {
  const made = element("button", { type: "button", ...attributes }, label);
  made.addEventListener("click", onClick);
  return made;
}

const hint = (words) => element("p", { class: "hint" }, words);
const small = (words) => element("small", {}, words);
const number = (value) => value.toLocaleString("en");
const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const sum = (values) => values.reduce((total, value) => total + value, 0);
const money = (value) => value.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });
const isInNamespace = (item) => chosen.namespace === "" || item.namespace === chosen.namespace;

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) {
      groups.set(key, []);
    }
    groups.get(key).push(item);
  }
  return groups;
}

function someOf(names, limit) {
  const more = names.length > limit ? ` and ${number(names.length - limit)} more` : "";
  return names.slice(0, limit).join(", ") + more;
}

// A table whose first cell names its row. Further rows are drawn on request.
function table(headings, items, cellsOf) {
  const head = element("tr", {}, headings.map((heading) => element("th", { scope: "col" }, heading)));
  const body = element("tbody", {});
  const more = button("", () => drawMore(4 * ROWS_AT_ONCE), { class: "more" });
  function drawMore(rows) {
    for (const item of items.slice(body.rows.length, body.rows.length + rows)) {
      const [first, ...rest] = cellsOf(item);
      body.append(element("tr", {}, element("th", { scope: "row" }, first), rest.map((cell) => element("td", {}, cell))));
    }
    more.textContent = `Show more (${number(items.length - body.rows.length)} left)`;
    more.hidden = body.rows.length === items.length;
  }
  drawMore(ROWS_AT_ONCE);
  return element("div", {}, element("div", { class: "scroll" }, element("table", {}, element("thead", {}, head), body)), more);
}

// An empty list is no all-clear if berth could not see everything.
function nothing(words) {
  const where = chosen.namespace === "" ? "" : ` in ${chosen.namespace}`;
  return hint(`${words}${where}${data.unseen.length > 0 ? ", as far as berth could see" : ""}.`);
}

function leftOut(list, command) {
  return list.leftOut > 0 ? [hint(`${number(list.leftOut)} more are left out of this page. ${command} has them all.`)] : [];
}

// Nodes

function hasChosenNamespace() {
  const position = data.namespaces.findIndex((namespace) => namespace.name === chosen.namespace);
  return (node) => chosen.namespace === "" || node.namespaces.includes(position);
}

function describeFill(node) {
  const shares = RESOURCES.map((resource, index) => `${resource} ${node.fill[index]}%`);
  return [...shares, node.state].filter(Boolean).join(", ");
}

function nodeCard(node, isChosen) {
  const meters = RESOURCES.map((resource, index) => element(
    "div",
    { class: "meter" },
    element("span", {}, resource),
    element("i", { style: `--share: ${node.fill[index]}%` }),
    element("span", {}, `${node.fill[index]}%`),
  ));
  const state = node.state ? [element("span", { class: "bad" }, ` ✕ ${node.state}`)] : [];
  return element("div", { class: isChosen ? "card" : "card other" }, element("b", {}, node.name), state, meters);
}

function nodeSquare(node, isChosen) {
  return element("span", {
    class: `square${node.state ? " out" : ""}${isChosen ? "" : " other"}`,
    style: `--share: ${Math.max(...node.fill)}%`,
    title: `${node.name}: ${describeFill(node)}`,
  });
}

// The squares mean nothing to a keyboard or a screen reader, so the same nodes can be opened as a table.
function nodeList(members) {
  const mean = (index) => Math.round(sum(members.map((node) => node.fill[index])) / members.length);
  const out = members.filter((node) => node.state).length;
  const summary = `${count(members.length, "node")}, CPU ${mean(0)}%, memory ${mean(1)}%${out > 0 ? `, ${out} out of use` : ""}`;
  const details = element("details", {}, element("summary", {}, summary));
  const fullestFirst = [...members].sort((a, b) => Math.max(...b.fill) - Math.max(...a.fill));
  const open = () => details.append(table(["Node", "Fill"], fullestFirst, (node) => [node.name, describeFill(node)]));
  details.addEventListener("toggle", open, { once: true });
  return details;
}

function mapCell(members, zone, isChosen) {
  const cell = element("td", { "data-zone": zone });
  if (nodes.length <= MAX_NODE_CARDS) {
    cell.append(element("div", { class: "cards" }, members.map((node) => nodeCard(node, isChosen(node)))));
  } else if (members.length > 0) {
    const squares = members.map((node) => nodeSquare(node, isChosen(node)));
    cell.append(element("div", { class: "squares", "aria-hidden": "true" }, squares), nodeList(members));
  }
  return cell;
}

function zoneHeading(name, zone) {
  const canFail = zoneLevel?.domains.some(([domain]) => domain === name);
  const pick = () => {
    chosen.zone = chosen.zone === zone ? null : zone;
    drawPicked();
    byId("picked").scrollIntoView({ block: "nearest" });
  };
  const label = canFail ? button(name, pick, { "data-zone": zone }) : name ?? "No zone";
  return element("th", { scope: "col" }, label);
}

function drawMap() {
  const cells = groupBy(nodes, (node) => `${node.pool} ${node.zone}`);
  const isChosen = hasChosenNamespace();
  const head = element("tr", {}, element("th", { scope: "col" }, "Pool"), data.zones.map(zoneHeading));
  const pools = [...data.pools.entries()].sort(([, a], [, b]) => (a ?? "").localeCompare(b ?? "", "en", { numeric: true }));
  const rows = pools.map(([pool, name]) => element(
    "tr",
    {},
    element("th", { scope: "row" }, name ?? "No pool"),
    data.zones.map((_, zone) => mapCell(cells.get(`${pool} ${zone}`) ?? [], zone, isChosen)),
  ));
  byId("map").replaceChildren(element("table", {}, element("thead", {}, head), element("tbody", {}, rows)));

  const areCards = nodes.length <= MAX_NODE_CARDS;
  byId("legend").textContent = [
    areCards
      ? "The bars show how much of each node its pods request."
      : "Each square is a node, filled as far as its fullest resource is requested. A round one is cordoned or not ready.",
    chosen.namespace === "" ? "" : `${areCards ? "Dashed" : "Faint"} nodes have no pod of ${chosen.namespace}.`,
    zoneLevel ? "Pick a zone to see what it takes down." : "",
  ].join(" ");
}

// Outages

const workloadName = (workload) => [`${workload.namespace}/${workload.name}`, small(`${workload.kind}, ${count(workload.running, "pod")}`)];
const notesOf = (impacts) => [...new Set(impacts.flatMap((impact) => impact.notes))].slice(0, 3).map((note) => element("div", { class: "note" }, note));

function outcome(impact) {
  if (impact === undefined) {
    return "–";
  }
  const label = impact.isDown ? element("span", { class: "bad" }, "✕ Down") : element("span", { class: "caution" }, "▲ Short");
  return [label, small(impact.stranded > 0 ? `${impact.stranded} stranded` : "comes back")];
}

function drawPicked() {
  for (const picker of document.querySelectorAll("#map button[data-zone]")) {
    picker.setAttribute("aria-pressed", picker.dataset.zone === String(chosen.zone));
  }
  for (const cell of document.querySelectorAll("#map td[data-zone]")) {
    cell.classList.toggle("lost", cell.dataset.zone === String(chosen.zone));
  }
  const panel = byId("picked");
  panel.replaceChildren();
  if (chosen.zone === null) {
    return;
  }
  const name = data.zones[chosen.zone];
  const impacts = zoneLevel.impacts.filter((impact) => impact.domain === name && isInNamespace(impact.workload));
  const down = impacts.filter((impact) => impact.isDown).length;
  const [, add] = zoneLevel.domains.find(([domain]) => domain === name);
  const cellsOf = (impact) => [workloadName(impact.workload), outcome(impact), `${impact.lost} of ${impact.workload.running}`, notesOf([impact])];
  panel.append(
    element("h3", {}, `Without ${name}: ${count(down, "workload")} down, ${number(impacts.length - down)} short`),
    impacts.length > 0 ? table(["Workload", "Outcome", "Pods lost", "Why, and the fix"], impacts, cellsOf) : nothing("No workload goes down or is left short"),
    ...(add === null ? [] : [hint(`To make room, add ${data.sentences[add]}.`)]),
    ...leftOut(zoneLevel, "berth outage"),
  );
}

// With few domains each has a column. With many, a row names those that hurt the workload.
function outageTable(level, rows) {
  const domains = level.domains.map(([domain]) => domain);
  const named = (impacts) => someOf(impacts.map((impact) => impact.domain), 4) || "–";
  const hasColumns = domains.length <= MAX_DOMAIN_COLUMNS;
  const headings = hasColumns ? domains : ["✕ Down without", "▲ Short without"];
  const cellsOf = (impacts) => (hasColumns
    ? domains.map((domain) => outcome(impacts.find((impact) => impact.domain === domain)))
    : [named(impacts.filter((impact) => impact.isDown)), named(impacts.filter((impact) => !impact.isDown))]);
  return table(
    ["Workload", ...headings, "Why, and the fix"],
    rows,
    ([workload, impacts]) => [workloadName(workload), ...cellsOf(impacts), notesOf(impacts)],
  );
}

function drawOutages() {
  const { level } = chosen;
  const panel = byId("outage-table");
  if (level === undefined) {
    panel.replaceChildren(hint("No level has two domains, so there is no outage to try."));
    return;
  }
  levels.forEach((each, index) => byId("levels").children[index].setAttribute("aria-pressed", each === level));
  const rows = [...groupBy(level.impacts.filter((impact) => isInNamespace(impact.workload)), (impact) => impact.workload)];
  const replicated = rows.filter(([workload]) => workload.running > 1);
  const singles = rows.filter(([workload]) => workload.running === 1);
  panel.replaceChildren(
    replicated.length > 0 ? outageTable(level, replicated) : nothing(`No ${level.name} takes down a workload of several replicas, or leaves one short`),
    ...(singles.length > 0 ? [element("h3", {}, "Workloads of one replica"), outageTable(level, singles)] : []),
    ...leftOut(level, "berth outage"),
  );
}

// Findings, Pending pods and cost

const SEVERITIES = { critical: ["bad", "✕ Critical"], warning: ["caution", "▲ Warning"], advisory: ["", "○ Advisory"] };

function drawFindings(id, list, whenEmpty) {
  const rows = list.rows.filter(isInNamespace);
  const cellsOf = (finding) => {
    const [tone, label] = SEVERITIES[finding.severity];
    const others = finding.count > 1 ? [small(`and ${number(finding.count - 1)} more like it`)] : [];
    return [
      [`${finding.namespace}/${finding.name}`, small(finding.workload), ...others],
      element("span", { class: tone }, label),
      finding.violation,
      element("div", { class: "note" }, finding.why),
    ];
  };
  byId(id).replaceChildren(
    rows.length > 0 ? table(["Object", "Severity", "What", "Why, and the fix"], rows, cellsOf) : nothing(whenEmpty),
    ...leftOut(list, "berth audit"),
  );
}

function priceOf(members) {
  const priced = members.filter((node) => node.hourly !== null);
  return { all: members.length, priced: priced.length, hourly: sum(priced.map((node) => node.hourly)) };
}

function costTable(title, subject, noun, rows) {
  const cellsOf = ({ name, all, priced, hourly }) => [
    name,
    [number(all), ...(priced < all ? [small(`${number(all - priced)} with no price`)] : [])],
    ...[hourly, hourly * data.hoursPerMonth].map((price) => (priced > 0 ? money(price) : "unknown")),
  ];
  const dearestFirst = rows.sort((a, b) => b.hourly - a.hourly);
  return element("div", {}, element("h3", {}, title), table([subject, noun, "An hour", "A month"], dearestFirst, cellsOf));
}

function drawCost() {
  const namespaces = data.namespaces
    .filter(({ name }) => isInNamespace({ namespace: name }))
    .map((namespace) => ({ ...namespace, all: namespace.pods }));
  if (priceOf(nodes).priced === 0 && namespaces.every((namespace) => namespace.priced === 0)) {
    byId("cost-tables").replaceChildren(hint("No node has a known price. Set prices in berth's configuration, or give --provider."));
    return;
  }
  const pools = [...groupBy(nodes, (node) => node.pool)].map(([pool, members]) => ({ name: data.pools[pool] ?? "No pool", ...priceOf(members) }));
  byId("cost-tables").replaceChildren(
    costTable("What the nodes cost", "Pool", "Nodes", pools),
    costTable("What the pods request", "Namespace", "Pods", namespaces),
  );
}

function drawSummary() {
  const replicated = (zoneLevel?.impacts ?? []).filter(({ workload }) => workload.running > 1 && isInNamespace(workload));
  const workloadsOf = (impacts) => number(new Set(impacts.map((impact) => impact.workload)).size);
  const total = (list) => number(sum(list.rows.filter(isInNamespace).map((row) => row.count))) + (list.leftOut > 0 ? "+" : "");
  const more = zoneLevel?.leftOut > 0 ? "+" : "";
  const price = priceOf(nodes);
  const figures = [
    [zoneLevel ? workloadsOf(replicated.filter((impact) => impact.isDown)) + more : "–", "Workloads with replicas that a zone takes down"],
    [zoneLevel ? workloadsOf(replicated.filter((impact) => !impact.isDown)) + more : "–", "Those that a zone leaves short"],
    [total(data.findings), "Audit findings"],
    [total(data.pending), "Pending pods"],
    [price.priced > 0 ? number(Math.round(price.hourly * data.hoursPerMonth)) : "–", `Cost a month, for ${number(price.priced)} of ${count(price.all, "node")}`],
  ];
  byId("summary").replaceChildren(...figures.map(([figure, words]) => element("li", {}, element("b", {}, figure), words)));
}

function draw() {
  drawSummary();
  drawMap();
  drawPicked();
  drawOutages();
  drawFindings("finding-table", data.findings, "No findings");
  drawFindings("pending-table", data.pending, "No pod is Pending");
  drawCost();
}

function start() {
  const pods = sum(data.namespaces.map((namespace) => namespace.pods));
  byId("subtitle").textContent = `${count(nodes.length, "node")}, ${count(pods, "pod")}, ${data.time}`;
  byId("unseen").hidden = data.unseen.length === 0;
  byId("unseen").textContent = `▲ The view is incomplete: ${data.unseen.join("; ")}. What is shown may not be all.`;

  const inFindings = [...data.findings.rows, ...data.pending.rows].map((finding) => finding.namespace);
  const names = [...new Set([...data.namespaces.map((namespace) => namespace.name), ...inFindings])].sort();
  const filter = byId("namespace");
  filter.append(element("option", { value: "" }, "All"), ...names.map((name) => element("option", { value: name }, name)));
  filter.addEventListener("change", () => {
    chosen.namespace = filter.value;
    draw();
  });
  byId("levels").append(...levels.map((level) => button(`${level.name} (${number(level.domains.length)})`, () => {
    chosen.level = level;
    drawOutages();
  })));
  draw();
}

start();
