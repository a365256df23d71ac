"use strict";
// The URL table. Text from the site enters the page only as textContent.

const STEP = 200;
const WEB_URL = /^https?:\/\/[^\s/?#]\S*$/i;
const byId = (id) => document.getElementById(id);

const { columns, rows } = JSON.parse(byId("rows").textContent);
const records = rows.map((cells) => {
  const record = Object.fromEntries(columns.map((name, at) => [name, cells[at]]));
  const { url, outcome, reason, detail, title } = record;
  return { ...record, cells, text: [url, readable(url), outcome, reason, detail, title].join("\n").toLowerCase() };
});
const body = document.querySelector("#urls tbody");
let matches = records;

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

function tableRow({ url, outcome, reason, detail, title }) {
  const row = element("tr", outcome);
  const link = element(WEB_URL.test(url) ? "a" : "span", "url", url);
  if (link.localName === "a") link.href = url;
  row.insertCell().append(link, element("div", "muted", title));
  row.insertCell().append(element("span", "badge", outcome));
  row.insertCell().append(element("code", "", reason), element("div", "muted", detail));
  return row;
}

function showMore() {
  body.append(...matches.slice(body.rows.length, body.rows.length + STEP).map(tableRow));
  const [shown, all] = [body.rows.length, matches.length].map((count) => count.toLocaleString("en"));
  byId("shown").textContent = matches.length ? `Showing ${shown} of ${all}.` : "No URL matches.";
  byId("more").hidden = body.rows.length === matches.length;
}

function applyFilter() {
  const words = byId("filter").value.toLowerCase().split(/\s+/);
  const chosen = byId("reason").value;
  matches = records.filter(
    ({ outcome, reason, text }) => ["", outcome, reason].includes(chosen) && words.every((word) => text.includes(word)),
  );
  body.replaceChildren();
  showMore();
}

function csvCell(value) {
  // The apostrophe keeps a spreadsheet from running the cell as a formula.
  const text = value.replace(/[\x00-\x1f\x7f-\x9f]/g, " ").replace(/^(?=\s*[=+\-@＝＋－＠])/, "'");
  return /[",]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function exportCsv() {
  const lines = [columns, ...matches.map(({ cells }) => cells)].map((cells) => cells.map(csvCell).join(",") + "\r\n");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" })); // Excel needs the BOM
  link.download = `${document.body.dataset.site}-urls.csv`;
  link.click();
}

for (const outcome of new Set(records.map((record) => record.outcome))) {
  const reasons = new Set(records.filter((record) => record.outcome === outcome).map((record) => record.reason));
  const group = Object.assign(document.createElement("optgroup"), { label: outcome });
  group.append(new Option(`All ${outcome}`, outcome), ...[...reasons].map((reason) => new Option(reason, reason)));
  byId("reason").append(group);
}
byId("filter").addEventListener("input", applyFilter);
byId("reason").addEventListener("change", applyFilter);
byId("more").addEventListener("click", showMore);
byId("export").addEventListener("click", exportCsv);
applyFilter();
