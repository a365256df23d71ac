"use strict";
// What depends on the time of reading: how long ago each site ran, and which are late.

const UNITS = [["day", 86_400, 2], ["hour", 3600, 1], ["minute", 60, 0]]; // each with its seconds, and its least count
const words = new Intl.RelativeTimeFormat("en");
const late = document.getElementById("late");

function ago(seconds) {
  const [unit, size] = UNITS.find(([, size, least]) => seconds >= size * least);
  return seconds < 60 ? "just now" : words.format(-Math.floor(seconds / size), unit);
}

function refresh() {
  const now = Date.now() / 1000;
  for (const time of document.querySelectorAll("time")) {
    time.title ||= time.textContent;
    time.textContent = ago(Math.max(now - Date.parse(time.dateTime) / 1000, 0));
  }
  for (const row of document.querySelectorAll("tr[data-due]:not(.late)")) {
    if (now < Number(row.dataset.due)) continue;
    row.classList.add("late");
    row.querySelector(".when").prepend(Object.assign(document.createElement("span"), { className: "new warning", textContent: "late" }), " ");
    if (row.matches("#late ~ * > *")) late.append(row);
  }
  for (const count of document.querySelectorAll("[data-count]")) {
    const rows = document.getElementById(count.dataset.count).rows.length - 1;
    count.textContent = rows.toLocaleString("en");
    count.closest("a, tbody").hidden = !rows;
  }
}

refresh();
setInterval(refresh, 60_000);
