"use strict";
// The URL table. Text from the site enters the page only as textContent.

const STEP = 200;
const FINDING = "finding:"; // starts the value of a choice that is a finding, and no outcome or reason
const WEB_URL = /^https?:\/\/[^\s/?#]\S*$/i;
const byId = (id) => document.getElementById(id);

const { columns, exported, rows, meanings, findings } = JSON.parse(byId("rows").textContent);
const outcomes = rows.map((cells) => searchable(Object.fromEntries(columns.map((name, at) => [name, cells[at]]))));
const body = document.querySelector("#urls tbody");
let view; // the records that match, how to show one, and the columns to export

function searchable(record) {
  const { url, target = "", outcome, reason, detail, title, hops } = record;
  return { ...record, text: [url, readable(url), readable(target), outcome, reason, detail, title, hops].join("\n").toLowerCase() };
}

function readable(url) {
  try {
    return decodeURI(url);
  } catch {
    return url;
  }
}

function element(tag, className, textContent = "") {
  return Object.assign(document.createElement(tag), { className, textContent });
}

function link(url) {
  const node = element(WEB_URL.test(url) ? "a" : "span", "url", url);
  if (node.localName === "a") node.href = url;
  return node;
}

function tableRow(tone, first, last) {
  const row = element("tr", tone);
  row.insertCell().append(...first);
  row.insertCell().append(element("span", "badge", tone));
  row.insertCell().append(...last);
  return row;
}

function outcomeRow({ url, outcome, reason, detail, title, sitemap, linked_from, hops }) {
  const isAlias = ["duplicate", "canonicalized"].includes(reason);
  const meaning = reason === "duplicate" && hops ? "redirects to another listed page" : meanings[reason];
  const repeatsHops = hops && hops.endsWith(` ${detail.replace(/^redirects to /, "")}`);
  const notes = [hops, repeatsHops ? "" : isAlias ? `the page is ${detail}` : detail].filter(Boolean);
  const source = sitemap ? `listed in ${sitemap}` : linked_from === url ? "the start page" : `linked from ${linked_from}`;
  return tableRow(
    outcome,
    [link(url), element("div", "muted", title), element("div", "muted source", source)],
    [element("code", "", reason), `: ${meaning}`, ...notes.map((note) => element("div", "muted", note))],
  );
}

function findingRow({ code, url, detail }) {
  return tableRow(findings[code].severity, [link(url)], [element("code", "", code), element("div", "muted", detail)]);
}

function viewOf(chosen) {
  if (!chosen.startsWith(FINDING)) {
    const records = outcomes.filter(({ outcome, reason }) => ["", outcome, reason].includes(chosen));
    return { records, render: outcomeRow, exported, name: "urls", sample: "sample" };
  }
  const code = chosen.slice(FINDING.length);
  const records = findings[code].rows.map(([url, target, detail]) => searchable({ code, url, target, detail }));
  return { records, render: findingRow, exported: ["code", "url", "target", "detail"], name: code, sample: `sample-${code}` };
}

function showMore() {
  const { records, render } = view;
  body.append(...records.slice(body.rows.length, body.rows.length + STEP).map(render));
  const [shown, all] = [body.rows.length, records.length].map((count) => count.toLocaleString("en"));
  byId("shown").textContent = records.length ? `Showing ${shown} of ${all}.` : "No URL matches.";
  byId("more").hidden = body.rows.length === records.length;
}

function applyFilter() {
  const words = byId("filter").value.toLowerCase().split(/\s+/);
  view = viewOf(byId("reason").value);
  view.records = view.records.filter(({ text }) => words.every((word) => text.includes(word)));
  for (const callout of document.querySelectorAll("#urls .callout")) callout.hidden = callout.id !== view.sample;
  body.replaceChildren();
  showMore();
  remember();
}

// A browser refills the controls after Back without telling the script, so the script keeps them itself.
function remember() {
  history.replaceState({ filter: byId("filter").value, reason: byId("reason").value }, "");
}

function choose({ filter = "", reason = "" }) {
  byId("filter").value = filter;
  byId("reason").value = [...byId("reason").options].some(({ value }) => value === reason) ? reason : "";
  applyFilter();
}

function csvCell(value) {
  // The apostrophe keeps a spreadsheet from running the cell as a formula.
  const text = value.replace(/[\x00-\x1f\x7f-\x9f]/g, " ").replace(/^(?=\s*[=+\-@＝＋－＠])/, "'");
  return /[",]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function exportCsv() {
  const table = [view.exported, ...view.records.map((record) => view.exported.map((name) => record[name]))];
  const lines = table.map((cells) => cells.map(csvCell).join(",") + "\r\n");
  const file = document.createElement("a");
  file.href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" })); // Excel needs the BOM
  file.download = `${document.body.dataset.site}-${view.name}.csv`;
  file.click();
}

function addChoices(label, choices) {
  const group = Object.assign(document.createElement("optgroup"), { label });
  group.append(...choices.map(([text, value]) => new Option(text, value)));
  if (choices.length) byId("reason").append(group);
}

for (const outcome of new Set(outcomes.map((record) => record.outcome))) {
  const reasons = new Set(outcomes.filter((record) => record.outcome === outcome).map((record) => record.reason));
  addChoices(outcome, [[`All ${outcome}`, outcome], ...[...reasons].map((reason) => [reason, reason])]);
}
addChoices("findings", Object.keys(findings).map((code) => [`Finding: ${code}`, FINDING + code]));
for (const opener of document.querySelectorAll("[data-finding]")) {
  opener.addEventListener("click", () => choose({ reason: FINDING + opener.dataset.finding }));
}
byId("filter").addEventListener("input", applyFilter);
byId("reason").addEventListener("change", applyFilter);
byId("more").addEventListener("click", showMore);
byId("export").addEventListener("click", exportCsv);
addEventListener("hashchange", remember); // a link within the page starts a new entry of the history
choose(history.state ?? {});
