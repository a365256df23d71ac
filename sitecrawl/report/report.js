"use strict";
// The table of URLs, and an address that holds the view. Text from the site enters the page only as textContent.

const STEP = 200; // rows that are drawn at once; thousands would make typing in the filter slow
const FINDING = "finding:"; // starts the value of a choice that is a finding, and no outcome or reason
const WEB_URL = /^https?:\/\/[^\s/?#]\S*$/i;
const FINDING_COLUMNS = ["code", "url", "target", "detail"];
const byId = (id) => document.getElementById(id);

// A record has the parts of its row, its columns to export, and for the filter all the text that the row shows.

function outcomeRecord(row, meanings) {
  const { url, reason, detail, title, sitemap, linked_from, hops } = row;
  const isAlias = ["duplicate", "canonicalized"].includes(reason);
  const meaning = reason === "duplicate" && hops ? "redirects to another listed page" : meanings[reason];
  const repeatsHops = hops && hops.endsWith(` ${detail.replace(/^redirects to /, "")}`);
  const notes = [hops, repeatsHops ? "" : isAlias ? `the page is ${detail}` : detail].filter(Boolean);
  const source = sitemap ? `listed in ${sitemap}` : linked_from === url ? "the start page" : `linked from ${linked_from}`;
  return searchable([url, title, source, row.outcome, `${reason}: ${meaning}`, detail, ...notes], { ...row, source, meaning, notes });
}

function findingRecord(code, severity, [url, target, detail], isNew) {
  const flag = isNew ? "new" : "";
  return searchable([url, severity, code, flag, target, detail], { code, url, target, detail, outcome: severity, reason: code, flag, notes: [detail] });
}

function searchable(texts, record) {
  return { ...record, text: [...texts, ...texts.map(readable)].join("\n").toLowerCase() };
}

function readable(text) {
  try {
    return text.includes("%") ? decodeURI(text) : "";
  } catch {
    return "";
  }
}

function element(tag, className, textContent = "") {
  return Object.assign(document.createElement(tag), { className, textContent });
}

function tableRow({ url, outcome, reason, title, source, meaning, notes, flag }) {
  const row = element("tr", outcome);
  const link = element(WEB_URL.test(url) ? "a" : "span", "url", url);
  if (link.localName === "a") link.href = url;
  row.insertCell().append(link, element("div", "muted", title), element("div", "muted source", source));
  row.insertCell().append(element("span", "badge", outcome));
  row.insertCell().append(
    element("code", "", reason),
    ...(flag ? [" ", element("span", "new", flag)] : meaning ? [`: ${meaning}`] : []),
    ...notes.map((note) => element("div", "muted", note)),
  );
  return row;
}

function csvCell(value = "") {
  // The apostrophe keeps a spreadsheet from running the cell as a formula.
  const text = value.replace(/[\x00-\x1f\x7f-\x9f]/g, " ").replace(/^(?=\s*[=+\-@＝＋－＠])/, "'");
  return /[",]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

class Table {
  #body = document.querySelector("#urls tbody");

  constructor(data) {
    const { columns, exported, rows, meanings, findings } = JSON.parse(data.textContent);
    this.exported = exported;
    this.outcomes = rows.map((cells) => outcomeRecord(Object.fromEntries(columns.map((name, at) => [name, cells[at]])), meanings));
    this.findings = Object.entries(findings).flatMap(([code, finding]) =>
      finding.rows.map((cells, at) => findingRecord(code, finding.severity, cells, "rerun" in data.dataset && at < finding.new)),
    );
    for (const outcome of new Set(this.outcomes.map((record) => record.outcome))) {
      const reasons = new Set(this.outcomes.filter((record) => record.outcome === outcome).map((record) => record.reason));
      this.#addChoices(outcome, [[`All ${outcome}`, outcome], ...[...reasons].map((reason) => [reason, reason])]);
    }
    const news = this.findings.some((record) => record.flag) ? [["New findings", `${FINDING}new`]] : [];
    this.#addChoices("findings", [...news, ...Object.keys(findings).map((code) => [`Finding: ${code}`, FINDING + code])]);
  }

  get state() {
    return { filter: byId("filter").value, show: byId("reason").value, rows: this.#body.rows.length > STEP ? this.#body.rows.length : "" };
  }

  show({ filter = "", show = "", rows }) {
    if (byId("filter").value !== filter) byId("filter").value = filter; // or the caret would jump
    byId("reason").value = [...byId("reason").options].some(({ value }) => value === show) ? show : "";
    this.view = this.#viewOf(byId("reason").value, filter.toLowerCase().split(/\s+/).filter(Boolean));
    for (const callout of document.querySelectorAll("#urls .callout")) callout.hidden = !this.view.samples.test(callout.id);
    this.#body.replaceChildren();
    this.showMore(Math.max(Number(rows) || 0, STEP));
  }

  showMore(count) {
    const body = this.#body, { records } = this.view;
    body.append(...records.slice(body.rows.length, body.rows.length + count).map(tableRow));
    const [shown, all] = [body.rows.length, records.length].map((count) => count.toLocaleString("en"));
    byId("shown").textContent = records.length ? `Showing ${shown} of ${all}.` : "No URL matches.";
    byId("more").hidden = body.rows.length === records.length;
  }

  exportCsv() {
    const { records, columns, name } = this.view;
    const lines = [columns, ...records.map((record) => columns.map((name) => record[name]))].map((cells) => `${cells.map(csvCell)}\r\n`);
    const file = document.createElement("a");
    file.href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" })); // Excel needs the BOM
    file.download = `${byId("site").textContent}-${name}.csv`;
    file.click();
  }

  // The records that match, the columns and the name of their export, and the notes on samples that apply.
  #viewOf(chosen, words) {
    const matches = ({ text }) => words.every((word) => text.includes(word));
    if (chosen.startsWith(FINDING)) {
      const name = chosen.slice(FINDING.length);
      const records = this.findings.filter((record) => [record.code, record.flag].includes(name) && matches(record));
      return { records, columns: FINDING_COLUMNS, name, samples: RegExp(name === "new" ? "^sample-" : `^sample-${name}$`) };
    }
    const records = this.outcomes.filter((record) => ["", record.outcome, record.reason].includes(chosen) && matches(record));
    const view = { records, columns: this.exported, name: "urls", samples: /^sample$/ };
    if (chosen || (records.length && !words.length)) return view;
    // A search also finds a page by its findings, such as by the address of its broken link.
    const found = new Set(records.map(({ url }) => url));
    const others = this.findings.filter((record) => !found.has(record.url) && matches(record));
    return { ...view, records: [...records, ...others], samples: /^sample/ };
  }

  #addChoices(label, choices) {
    const group = Object.assign(document.createElement("optgroup"), { label });
    group.append(...choices.map(([text, value]) => new Option(text, value)));
    if (choices.length) byId("reason").append(group);
  }
}

// The address, as in #urls&filter=blog&show=failed&open=finding-broken,pages-new

const table = byId("rows") && new Table(byId("rows"));
const folds = [...document.querySelectorAll("details")];
const openFolds = () => folds.filter((fold) => fold.open).map((fold) => fold.id).join() || "none";
const OPEN_AT_FIRST = openFolds();
let place; // the id of the part that the reader has gone to

function address() {
  const state = { ...table?.state, open: openFolds() === OPEN_AT_FIRST ? "" : openFolds() };
  const query = new URLSearchParams(Object.entries(state).filter(([, value]) => value)).toString();
  const hash = query ? `${place}&${query}` : place;
  return location.href.split("#")[0] + (hash && `#${hash}`);
}

function remember(at = place) {
  place = at;
  if (address() !== location.href) history.replaceState(null, "", address());
}

function restore() {
  const [at, ...pairs] = location.hash.slice(1).split("&");
  const state = Object.fromEntries(new URLSearchParams(pairs.join("&")));
  const open = (state.open ?? `${OPEN_AT_FIRST},${at}`).split(",");
  place = at;
  for (const fold of folds) fold.open = open.includes(fold.id);
  table?.show(state);
}

for (const link of document.querySelectorAll("a[href^='#']")) {
  link.addEventListener("click", (event) => {
    event.preventDefault(); // the link alone would drop the rest of the view
    place = link.hash.slice(1);
    if (link.dataset.finding) table.show({ show: FINDING + link.dataset.finding });
    if (folds.includes(byId(place))) byId(place).open = true;
    history.pushState(null, "", address());
    byId(place)?.scrollIntoView();
  });
}
for (const fold of folds) {
  fold.addEventListener("toggle", () => remember());
  fold.querySelector("summary").addEventListener("click", () => (place = fold.id));
}
if (table) {
  const applyFilter = () => table.show({ ...table.state, rows: STEP });
  byId("filter").addEventListener("input", applyFilter);
  byId("reason").addEventListener("input", applyFilter);
  byId("more").addEventListener("click", () => table.showMore(STEP));
  byId("export").addEventListener("click", () => table.exportCsv());
  for (const event of ["input", "click"]) byId("urls").addEventListener(event, () => remember("urls"));
}
addEventListener("popstate", restore);
restore();
// After Back or a reload, the browser knows better where the reader was.
if (performance.getEntriesByType("navigation")[0]?.type === "navigate") byId(place)?.scrollIntoView();
