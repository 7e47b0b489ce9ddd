// Builds elements, charts and tables. A string from the run only ever becomes a text node.
"use strict";

const COLORS = {text: "#18212f", muted: "#5b6778", grid: "#e6eaf0", blue: "#1d63c4", orange: "#dd6b20"};
const SERIES_COLORS = [COLORS.blue, COLORS.orange, "#14967f", "#8e4ec6", "#c9366f", "#6b7a90"];
const MARGIN = 28;
const CHART_TOP = 84;  // The first y coordinate below the title and the subtitle.

function addElement(parent, tag, attributes = {}, text = "") {
  const isSvg = tag === "svg" || parent instanceof SVGElement;
  const element = isSvg ? document.createElementNS("http://www.w3.org/2000/svg", tag)
                        : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  // XML forbids control characters, so they would make a saved chart unreadable.
  element.textContent = String(text).replace(/[\p{Cc}\uFFFE\uFFFF]/gu, "\uFFFD");
  return parent.appendChild(element);
}

// Draws `text` centred vertically on y. Text wider than `maxWidth` is cut, and becomes a tooltip.
function addText(svg, x, y, text, {maxWidth = Infinity, anchor = "start", size = 14, ...style} = {}) {
  const element = addElement(svg, "text", {
    x, y: y + 0.35 * size, "text-anchor": anchor, "font-size": size, fill: COLORS.text, ...style,
  }, text);
  const characters = [...element.textContent].slice(0, 300);
  if (element.getComputedTextLength() <= maxWidth) return element;
  do {
    characters.pop();
    element.textContent = characters.join("") + "…";
  } while (characters.length > 0 && element.getComputedTextLength() > maxWidth);
  addElement(element, "title", {}, text);
  return element;
}

function addLine(svg, x1, y1, x2, y2, style = {}) {
  addElement(svg, "line", {x1, y1, x2, y2, stroke: COLORS.grid, ...style});
}

// Returns an SVG element that is complete in itself, with a button that saves it.
function addChart({id, width, height, title, subtitle, footer}) {
  const figure = addElement(document.querySelector("main"), "figure",
                            {id, class: width > 600 ? "card wide" : "card"});
  const svg = addElement(figure, "svg", {
    viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title,
    "font-family": "Inter, Segoe UI, Helvetica, Arial, sans-serif",
  });
  const maxWidth = width - 2 * MARGIN;
  addElement(svg, "rect", {width, height, fill: "#fff"});
  addText(svg, MARGIN, 34, title, {size: 21, "font-weight": 700, maxWidth});
  addText(svg, MARGIN, 59, subtitle, {fill: COLORS.muted, maxWidth});
  addText(svg, MARGIN, height - 18, footer, {size: 11.5, fill: COLORS.muted, maxWidth});
  addElement(figure, "button", {}, "Save SVG").onclick = () => {
    const link = document.createElement("a");
    link.href = "data:image/svg+xml," + encodeURIComponent(new XMLSerializer().serializeToString(svg));
    link.download = `${id}.svg`;
    link.click();
  };
  return svg;
}

// Returns round axis values from 0 to at least `maximum`.
function computeTicks(maximum) {
  const magnitude = 10 ** Math.floor(Math.log10(maximum / 5));
  const step = magnitude * [1, 2, 5, 10].find(factor => 5 * factor * magnitude >= maximum * 0.999);
  const count = Math.ceil(maximum / step - 1e-9);
  return Array.from({length: count + 1}, (_, i) => Number((i * step).toPrecision(3)));
}

// Draws horizontal bars. Each row is {label, values}, with a value or undefined for each of `series`.
function addBarChart({rows, series, formatValue, limit, minHeight = 0, ...chart}) {
  const top = CHART_TOP + (series.length > 1 || limit ? 22 : 0);
  const height = Math.max(minHeight, top + rows.length * (14 + 18 * series.length) + 60);
  const svg = addChart({...chart, height});
  const [left, right, bottom] = [160, chart.width - 72, height - 60];
  const values = rows.flatMap(row => row.values).filter(Number.isFinite);
  const ticks = computeTicks(Math.max(limit?.value ?? 1e-9, ...values));
  const getX = value => left + (right - left) * value / ticks.at(-1);
  for (const tick of ticks) {
    addLine(svg, getX(tick), top, getX(tick), bottom);
    addText(svg, getX(tick), bottom + 13, tick + (chart.unit ?? ""),
            {anchor: "middle", size: 13, fill: COLORS.muted});
  }
  if (limit) {
    const x = getX(limit.value);
    addLine(svg, x, top, x, bottom, {stroke: COLORS.orange, "stroke-width": 2, "stroke-dasharray": "6 4"});
    addText(svg, Math.min(x, right - 18), top - 12, limit.label,
            {anchor: "middle", size: 13, fill: COLORS.orange, "font-weight": 700});
  }
  let legendX = left;
  for (const [index, name] of series.length > 1 ? series.entries() : []) {
    addElement(svg, "rect", {x: legendX, y: top - 22, width: 12, height: 12, rx: 3, fill: SERIES_COLORS[index]});
    legendX += 44 + addText(svg, legendX + 18, top - 16, name, {maxWidth: 440}).getComputedTextLength();
  }
  const rowHeight = (bottom - top) / rows.length;
  const barHeight = Math.min(28, (rowHeight - 12) / series.length);
  rows.forEach((row, rowIndex) => {
    const middle = top + (rowIndex + 0.5) * rowHeight;
    addText(svg, left - 12, middle, row.label, {anchor: "end", maxWidth: left - 12 - MARGIN});
    row.values.forEach((value, index) => {
      if (value === undefined) return;
      const y = middle + (index - series.length / 2) * barHeight;
      addElement(svg, "rect", {x: left, y: y + 1, width: Math.max(1, getX(value) - left),
                               height: barHeight - 2, rx: 3, fill: SERIES_COLORS[index]});
      addText(svg, getX(value) + 7, y + barHeight / 2, formatValue(value),
              {"font-weight": 700, stroke: "#fff", "stroke-width": 4, "paint-order": "stroke"});
    });
  });
}

// `columns` maps each heading to a function that formats a row. A heading that starts with ">" is
// right-aligned.
function addTable({id, title, subtitle, columns, rows}) {
  const section = addElement(document.querySelector("main"), "section", {id, class: "card wide"});
  addElement(section, "h2", {}, title);
  if (subtitle) addElement(section, "p", {}, subtitle);
  if (rows.length === 0) return;
  const table = addElement(section, "table");
  for (const row of [null, ...rows]) {
    const line = addElement(table, "tr");
    for (const [heading, format] of Object.entries(columns)) {
      addElement(line, row ? "td" : "th", heading.startsWith(">") ? {class: "number"} : {},
                 row ? format(row) ?? "" : heading.replace(">", ""));
    }
  }
}

function formatNumber(value) {
  return value >= 100 ? value.toFixed(0) : value.toPrecision(value >= 1 ? 3 : 2);
}

function formatSeconds(seconds) {
  if (seconds >= 1) return `${formatNumber(seconds)} s`;
  return seconds >= 1e-3 ? `${formatNumber(seconds * 1e3)} ms` : `${formatNumber(seconds * 1e6)} µs`;
}

function formatBytes(bytes) {
  return bytes >= 2 ** 20 ? `${bytes / 2 ** 20} MiB` : `${bytes / 2 ** 10} KiB`;
}

function getUnique(values) {
  return [...new Set(values)];
}
