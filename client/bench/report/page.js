// Assembles the page: the summary, the controls that select a view, the charts and the tables.

const RUN = JSON.parse(document.getElementById("run").textContent);

const MICROBENCHMARK_NAMES = new Map(Object.entries({
  gather_l1: "Gather, L1 cache",
  gather_memory: "Gather, memory",
  scatter_l1: "Scatter, L1 cache",
  scatter_memory: "Scatter, memory",
  latency_l1: "Load latency, L1 cache",
  latency_l2: "Load latency, L2 cache",
  latency_memory: "Load latency, memory",
  prefetch_none: "Random loads, no prefetch",
  prefetch_early_load: "Random loads, prefetched by early loads",
  prefetch_instruction: "Random loads, prefetch instruction",
  bandwidth_read: "Read bandwidth, one core",
  bandwidth_copy: "Copy bandwidth, one core",
  bandwidth_read_parallel: "Read bandwidth, all cores",
  bandwidth_copy_parallel: "Copy bandwidth, all cores",
}));

function getMachineName(machine) {
  return machine.label || (machine.cpu_model !== "unknown" && machine.cpu_model) || machine.server || machine.isa;
}

function joinDetails(details) {
  return details.filter(Boolean).join(" · ");
}

function describeMachine(machine) {
  return joinDetails([
    machine.label && machine.cpu_model, machine.isa, machine.vlen && `VLEN ${machine.vlen}`,
    `${machine.threads} thread${machine.threads === 1 ? "" : "s"}`, machine.server,
    machine.profile && `profile ${machine.profile}`, machine.date,
  ]);
}

function getShortDescription(machine) {
  return joinDetails([machine.emulated && "EMULATED", getMachineName(machine), machine.isa,
                      `sparsewire ${machine.version}`, machine.date?.slice(0, 10)]);
}

function drawSummary() {
  const summary = document.getElementById("summary");
  document.title = `sparsewire bench: ${getMachineName(RUN)}`;
  addElement(summary, "div", {class: "product"}, `sparsewire ${RUN.version} bench`);
  addElement(summary, "h1", {}, getMachineName(RUN));
  addElement(summary, "p", {}, describeMachine(RUN));
  if (RUN.baseline) {
    addElement(summary, "p", {}, `Baseline: ${getMachineName(RUN.baseline)} · ${describeMachine(RUN.baseline)}`);
  }
  if (RUN.emulated) {
    addElement(summary, "p", {class: "warning"}, "These times come from an emulator, and do not predict hardware.");
  }
}

// Draws one control for each key of `selection`, and returns the view. Each control lists only the
// values that exist under the controls before it.
function drawControls(selection) {
  const controls = document.getElementById("controls");
  controls.replaceChildren();
  const view = {cases: RUN.cases, footer: getShortDescription(RUN)};
  for (const [key, label] of [["operation", "Operation"], ["dtype", "Type"], ["threads", "Threads"]]) {
    const values = getUnique(view.cases.map(c => c[key]));
    view[key] = values.find(value => String(value) === selection.get(key)) ?? values[0];
    view.cases = view.cases.filter(c => c[key] === view[key]);
    const select = addElement(addElement(controls, "label", {}, label), "select", {id: key});
    for (const value of values) addElement(select, "option", {}, getOperationName(value));
    select.selectedIndex = values.indexOf(view[key]);
    select.onchange = () => {
      selection.set(key, values[select.selectedIndex]);
      history.replaceState(null, "", `#${selection}`);
      drawPage(selection);
      document.getElementById(key).focus();
    };
  }
  return view;
}

function drawChanges({changes, matched_cases: caseCount, tolerance_percent: tolerance}) {
  addTable({
    id: "changes", title: "Changes beyond the noise", rows: changes,
    subtitle: `In ${caseCount} cases, ${changes.length} times changed by over ${tolerance}% beyond their spread.`,
    columns: {
      "Operation": row => getOperationName(row.operation), "Matrix": row => row.matrix,
      "Type": row => row.dtype, ">Threads": row => row.threads, "Kernel": row => row.kernel,
      "Change": row => row.change,
      ">Time": row => row.change_percent && `${row.change_percent > 0 ? "+" : ""}${row.change_percent.toFixed(0)}%`,
    },
  });
}

function drawMicrobenchmarks() {
  const format = key => row => row[key] && `${formatNumber(row[key])} ${row.unit}`;
  addTable({
    id: "microbenchmarks", title: "Memory microbenchmarks", rows: RUN.microbenchmarks,
    subtitle: "Times are for one access. On a SpacemiT K1, a ratio near 1 confirms the X60 timing model.",
    columns: {
      "Measurement": row => MICROBENCHMARK_NAMES.get(row.name) ?? row.name,
      "Backend": row => row.backend, ">Threads": row => row.threads,
      ">Working set": row => formatBytes(row.table_bytes), ">Measured": format("value"),
      ">Spread": row => `${row.spread_percent.toFixed(0)}%`,
      ...(RUN.baseline && {">Baseline": format("baseline_value")}),
      ">Modelled X60": format("modelled_x60"),
      ">Measured / modelled": row => row.modelled_x60 && formatNumber(row.value / row.modelled_x60),
    },
  });
}

function drawInputs() {
  const formatCount = key => row => row[key].toLocaleString("en");
  if (RUN.matrices.length > 0) {
    addTable({
      id: "matrices", title: "Matrices", rows: RUN.matrices,
      subtitle: `Each time is the fastest of ${RUN.repeat} run${RUN.repeat === 1 ? "" : "s"}.`,
      columns: {"Name": row => row.name, ">Rows": formatCount("rows"), ">Columns": formatCount("cols"),
                ">Entries": formatCount("nnz"), "Fingerprint": row => row.fingerprint},
    });
  }
  if (RUN.skipped.length > 0) {
    addTable({
      id: "skipped", title: "Skipped", rows: RUN.skipped,
      columns: {"Operation": row => getOperationName(row.operation), "Matrix": row => row.matrix,
                "Type": row => row.dtype, "Reason": row => row.reason},
    });
  }
}

function drawPage(selection) {
  document.querySelector("main").replaceChildren();
  if (RUN.cases.length > 0) {
    const view = drawControls(selection);
    if (RUN.baseline) drawBaselineChart(view, [getShortDescription(RUN), getShortDescription(RUN.baseline)]);
    drawSpeedupChart(view);
    drawScalingChart(RUN, view);
    drawBandwidthChart(RUN, view);
    if (RUN.baseline?.same_machine) drawChanges(RUN.baseline);
  }
  if (RUN.microbenchmarks.length > 0) drawMicrobenchmarks();
  drawInputs();
}

drawSummary();
// The fragment of the address selects a view, as in #operation=spmv&dtype=f32&threads=1.
drawPage(new URLSearchParams(location.hash.slice(1) || "dtype=f64"));
