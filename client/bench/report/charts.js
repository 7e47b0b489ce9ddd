// Draws the charts. Each function takes a `view`: the selected operation, type and thread count,
// their `cases`, and the `footer` that names the machine.

const OPERATION_NAMES = new Map([
  ["spgemm", "SpGEMM"], ["masked", "Masked SpGEMM"], ["spmv", "SpMV"], ["spmm", "SpMM"],
]);
const HALF_CHART = {width: 592, height: 380};

function getOperationName(operation) {
  return OPERATION_NAMES.get(operation) ?? operation;
}

function describeView({operation, dtype, threads, cases}, hasThreads = true) {
  const vectors = cases[0].vectors ? ` with ${cases[0].vectors} vectors` : "";
  const threadText = hasThreads ? `, ${threads} thread${threads === 1 ? "" : "s"}` : "";
  return `${getOperationName(operation)}${vectors}, ${dtype}${threadText}`;
}

// Returns the fill and text colours of a speedup: blue above 1 and orange below, on a log scale.
function getSpeedupColors(speedup) {
  const [extreme, target] = speedup >= 1 ? [2.5, [29, 99, 196]] : [0.05, [245, 165, 95]];
  const strength = Math.min(1, Math.log(speedup) / Math.log(extreme));
  const channels = [243, 245, 248].map((base, i) => Math.round(base + (target[i] - base) * strength));
  return [`rgb(${channels})`, speedup > 1 && strength > 0.65 ? "#fff" : COLORS.text];
}

function drawSpeedupChart(view) {
  const getKey = row => `${row.backend} ${row.policy}`;
  const timedRows = view.cases.flatMap(c => c.kernels).filter(row => row.speedup > 0);
  const backends = getUnique(timedRows.map(row => row.backend));
  const kernels = [...new Map(timedRows.map(row => [getKey(row), row])).values()]
      .sort((a, b) => backends.indexOf(a.backend) - backends.indexOf(b.backend));
  const [width, left, top, rowHeight, groupGap] = [1200, 160, CHART_TOP + 50, 38, 12];
  const svg = addChart({
    id: "speedup", width, height: top + view.cases.length * rowHeight + 40, footer: view.footer,
    title: "Speedup by matrix and kernel",
    subtitle: `${describeView(view)}. Relative to the fastest scalar kernel; the fastest kernel is outlined.`,
  });
  const cellWidth = (width - left - MARGIN - groupGap * (backends.length - 1)) / kernels.length;
  const getX = index => left + index * cellWidth + groupGap * backends.indexOf(kernels[index].backend);
  for (const backend of backends) {
    const x1 = getX(kernels.findIndex(kernel => kernel.backend === backend)) + 2;
    const x2 = getX(kernels.findLastIndex(kernel => kernel.backend === backend)) + cellWidth - 2;
    addText(svg, (x1 + x2) / 2, top - 42, backend, {anchor: "middle", "font-weight": 700});
    addLine(svg, x1, top - 29, x2, top - 29, {stroke: COLORS.muted});
  }
  kernels.forEach((kernel, index) => {
    addText(svg, getX(index) + cellWidth / 2, top - 14, kernel.backend === "auto" ? "selected" : kernel.policy,
            {anchor: "middle", size: Math.min(13, cellWidth / 5.1), fill: COLORS.muted, maxWidth: cellWidth});
  });
  view.cases.forEach((benchCase, rowIndex) => {
    const y = top + rowIndex * rowHeight;
    const fastest = Math.max(...benchCase.kernels.slice(1).map(row => row.speedup ?? 0));
    addText(svg, left - 12, y + rowHeight / 2, benchCase.matrix, {anchor: "end", maxWidth: left - 12 - MARGIN});
    kernels.forEach((kernel, index) => {
      const row = benchCase.kernels.find(candidate => getKey(candidate) === getKey(kernel));
      const isTimed = row?.speedup > 0;
      const isFastest = isTimed && row.backend !== "auto" && row.speedup === fastest;
      const [fill, textColor] = isTimed ? getSpeedupColors(row.speedup) : ["#fff", COLORS.muted];
      const cell = addElement(svg, "g");
      addElement(cell, "title", {}, isTimed
          ? `${formatSeconds(row.compute_seconds)}, spread ${formatNumber(row.spread_percent ?? 0)}%`
          : row?.refused ?? "");
      addElement(cell, "rect", {x: getX(index) + 2, y: y + 2, width: cellWidth - 4, height: rowHeight - 4,
                                rx: 5, fill, stroke: isFastest ? COLORS.text : "none", "stroke-width": 2});
      addText(cell, getX(index) + cellWidth / 2, y + rowHeight / 2, isTimed ? `${row.speedup.toFixed(2)}×` : "–",
              {anchor: "middle", fill: textColor, "font-weight": isFastest || index === 0 ? 700 : 400});
    });
  });
}

// Returns {name, points: [[threads, speedup]]} for each matrix that ran at several thread counts.
function computeScalingSeries(run, view) {
  return view.cases.map(({matrix}) => {
    const cases = run.cases.filter(
        c => c.matrix === matrix && c.operation === view.operation && c.dtype === view.dtype);
    const getSeconds = c => c.kernels[0].compute_seconds;
    return {name: matrix, points: cases.map(c => [c.threads, getSeconds(cases[0]) / getSeconds(c)])};
  }).filter(series => series.points.length > 1);
}

function drawScalingChart(run, view) {
  const {width, height} = HALF_CHART;
  const svg = addChart({
    id: "scaling", width, height, footer: view.footer, title: "Thread scaling",
    subtitle: `${describeView(view, false)}, selected kernels. Speedup over one thread.`,
  });
  const allSeries = computeScalingSeries(run, view);
  if (allSeries.length === 0) {
    addText(svg, width / 2, height / 2, "This type ran on only one thread.", {anchor: "middle", fill: COLORS.muted});
    return;
  }
  const [left, right, top, bottom] = [66, width - 190, CHART_TOP + 6, height - 74];
  const points = allSeries.flatMap(series => series.points);
  const threadCounts = getUnique(points.map(([threads]) => threads));
  const maxThreads = Math.max(...threadCounts);
  const ticks = computeTicks(Math.max(maxThreads, ...points.map(([, speedup]) => speedup)));
  const getX = threads => left + (right - left) * (threads - 1) / (maxThreads - 1);
  const getY = speedup => bottom - (bottom - top) * speedup / ticks.at(-1);
  const axisStyle = {size: 13, fill: COLORS.muted};
  for (const tick of ticks) {
    addLine(svg, left, getY(tick), right, getY(tick));
    addText(svg, left - 10, getY(tick), `${tick}×`, {anchor: "end", ...axisStyle});
  }
  for (const threads of threadCounts.filter(count => count === 1 || getX(count) - left > 16)) {
    addText(svg, getX(threads), bottom + 14, threads, {anchor: "middle", ...axisStyle});
  }
  addText(svg, (left + right) / 2, bottom + 31, "threads", {anchor: "middle", ...axisStyle});

  // With more matrices than colours, only the one that scales best and the one that scales worst
  // have labels.
  const getLastSpeedup = series => series.points.at(-1)[1];
  const ranked = allSeries.toSorted((a, b) => getLastSpeedup(b) - getLastSpeedup(a));
  const labelled = allSeries.length > SERIES_COLORS.length ? [ranked[0], ranked.at(-1)] : allSeries;
  const ideal = {name: "ideal", points: [[1, 1], [maxThreads, maxThreads]]};
  let labelY = -Infinity;
  for (const series of [ideal, ...ranked].sort((a, b) => getLastSpeedup(b) - getLastSpeedup(a))) {
    const color = SERIES_COLORS[labelled.indexOf(series)];
    const line = addElement(svg, "polyline", {
      points: series.points.map(([threads, speedup]) => `${getX(threads)},${getY(speedup)}`).join(" "),
      fill: "none", stroke: color ?? "#aab4c3", "stroke-width": color ? 2.5 : 1.5,
      "stroke-dasharray": series === ideal ? "6 4" : "none",
    });
    addElement(line, "title", {}, series.name);
    if (!color && series !== ideal) continue;
    for (const [threads, speedup] of color ? series.points : []) {
      addElement(svg, "circle", {cx: getX(threads), cy: getY(speedup), r: 4, fill: color});
    }
    labelY = Math.max(labelY + 18, getY(getLastSpeedup(series)));
    addText(svg, right + 12, labelY, color ? `${getLastSpeedup(series).toFixed(1)}× ${series.name}` : series.name,
            {fill: color ?? COLORS.muted, "font-weight": color ? 700 : 400, maxWidth: width - right - 24});
  }
}

function drawBandwidthChart(run, view) {
  const cases = view.cases.filter(c => c.bandwidth_percent > 0);
  const chart = {
    id: "bandwidth", width: HALF_CHART.width, footer: view.footer,
    title: "Distance from the bandwidth limit",
    subtitle: `${describeView(view)}. Operand and result bytes per second.`,
  };
  if (cases.length === 0) {
    addText(addChart({...chart, ...HALF_CHART}), HALF_CHART.width / 2, HALF_CHART.height / 2,
            "The bandwidth was not measured at this thread count.", {anchor: "middle", fill: COLORS.muted});
    return;
  }
  const [first] = cases;
  const limit = 1e-7 * first.traffic_bytes / first.kernels[0].compute_seconds / first.bandwidth_percent;
  addBarChart({
    ...chart, minHeight: HALF_CHART.height, series: [""], unit: "%",
    limit: {value: 100, label: `memory: ${formatNumber(limit)} GB/s`},
    rows: cases.map(c => ({label: c.matrix, values: [c.bandwidth_percent]})),
    formatValue: value => `${value.toFixed(value < 10 ? 1 : 0)}%`,
  });
}

// `names` are those of the run's machine and of the baseline's.
function drawBaselineChart(view, names) {
  const getGflops = (benchCase, seconds) => seconds && 2e-9 * benchCase.products / seconds;
  addBarChart({
    id: "baseline", width: 1200, footer: view.footer, title: "Side by side", series: names,
    subtitle: `${describeView(view)}, selected kernels. GFLOP/s; higher is faster.`,
    rows: view.cases.map(c => ({
      label: c.matrix,
      values: [getGflops(c, c.kernels[0].compute_seconds), getGflops(c, c.kernels[0].baseline_seconds)],
    })),
    formatValue: formatNumber,
  });
}
