// Rows as a table, and where a column holds numbers, as a chart.

import { button, fill, h } from "./dom.js";
import { t } from "./words.js";

const ESCAPES = { t: "\t", n: "\n", r: "\r", "\\": "\\" };
const NUMBER = /^[-−]?[$€£¥]?\d+(,\d{3})*(\.\d+)?%?$/;
const [WIDTH, BAR, MOST_BARS] = [Math.min(700, innerWidth - 32), 28, 40];

export function table(header, rows) {
  return h("table", h("thead", h("tr", header.map((name) => h("th", name)))), h("tbody", rows.map((row) => h("tr", row.map((cell) => h("td", cell))))));
}

/** QueryData's text: a header, rows with tabs between their cells, and then any notices. */
export function queryResult(text) {
  const lines = text.split("\n");
  const notices = [];
  while (lines.length > 1 && /^\[(\d[\d,]* rows?\b|Masked: |Scoped: ).*\]$/.test(lines.at(-1))) notices.unshift(h("p.muted", lines.pop()));
  const cell = (written) => (written === "\\N" ? h("i.muted", "NULL") : written.replace(/\\(.)/g, (whole, letter) => ESCAPES[letter] ?? whole));
  const [header, ...rows] = lines.map((line) => line.split("\t").map(cell));
  return h("div.result", withChart(table(header, rows)), notices);
}

export function withChart(node) {
  const [header, ...rows] = [...node.rows].map((row) => [...row.cells].map((cell) => cell.textContent.trim()));
  const numeric = [...header.keys()].filter((at) => at && rows.every((row) => NUMBER.test(row[at] ?? "")));
  for (const row of node.rows) for (const at of numeric) row.cells[at]?.classList.add("number");
  const wrapped = h("div.rows", { tabindex: 0 }, node);
  if (!numeric.length || rows.length < 2) return wrapped;

  const shown = h("div", wrapped);
  const choose = (at) => (pressed) => {
    for (const each of pressed.parentNode.children) each.ariaPressed = each === pressed;
    fill(shown, at ? chart(header[at], rows.map((row) => ({ label: row[0], text: row[at], value: valueOf(row[at]) }))) : wrapped);
  };
  const charts = numeric.slice(0, 4).map((at) => button(numeric.length > 1 ? `${t("Chart")}: ${header[at]}` : t("Chart"), choose(at)));
  return h("figure", h("div.switch", Object.assign(button(t("Table"), choose(0)), { ariaPressed: true }), charts), shown);
}

const valueOf = (text) => Number(text.replace("−", "-").replace(/[^\d.-]/g, ""));

function chart(name, points) {
  const [low, high] = [Math.min(0, ...points.map((each) => each.value)), Math.max(0, ...points.map((each) => each.value))];
  const share = (value) => (value - low) / (high - low || 1);
  const isOverTime = points.every(({ label }) => /^(19|20)\d\d([-/]\d\d?){0,2}\b/.test(label));
  const [height, shapes] = isOverTime && points.length > 3 ? line(points, share) : bars(points.slice(0, MOST_BARS), share);
  const cut = !isOverTime && points.length > MOST_BARS && h("p.muted", `${MOST_BARS} / ${points.length}`);
  return [h("svg.chart", { viewBox: `0 0 ${WIDTH} ${height}`, role: "img", "aria-label": name }, shapes), cut];
}

function bars(points, share) {
  const letters = Math.min(Math.floor(WIDTH / 30), Math.max(...points.map(({ label }) => label.length)));
  const left = 20 + letters * (points.some(({ label }) => /[^ -ɏ]/.test(label)) ? 13 : 8);
  const x = (value) => left + share(value) * (WIDTH - left - 90);
  const shapes = points.map(({ label, text, value }, at) => [
    h("text", { x: left - 10, y: at * BAR + 19, "text-anchor": "end" }, label.length > letters ? `${label.slice(0, letters - 1)}…` : label),
    h("rect", { x: x(Math.min(0, value)), y: at * BAR + 5, width: Math.abs(x(value) - x(0)), height: BAR - 9, rx: 3 }, h("title", label)),
    h("text", { x: x(Math.max(0, value)) + 8, y: at * BAR + 19 }, text),
  ]);
  return [points.length * BAR + 4, shapes];
}

function line(unordered, share) {
  const points = unordered.toSorted((one, other) => one.label.localeCompare(other.label, "en", { numeric: true }));
  const [x, y] = [(at) => 50 + (at * (WIDTH - 100)) / (points.length - 1), (value) => 200 - share(value) * 170];
  const [step, top] = [Math.ceil(points.length / (WIDTH / 110)), points.reduce((best, each) => (each.value > best.value ? each : best))];
  const marks = points.map((point, at) => [
    h("circle", { cx: x(at), cy: y(point.value), r: 3.5 }, h("title", `${point.label}: ${point.text}`)),
    at % step === 0 && h("text", { x: x(at), y: 224, "text-anchor": "middle" }, point.label.slice(0, 10)),
    (at % step === 0 || point === top) && h("text", { x: x(at), y: y(point.value) - 10, "text-anchor": "middle" }, point.text),
  ]);
  const path = h("polyline", { points: points.map(({ value }, at) => `${x(at)},${y(value)}`).join(" ") });
  return [232, [h("line", { x1: 30, x2: WIDTH - 30, y1: y(0), y2: y(0) }), path, marks]];
}
