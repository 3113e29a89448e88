const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const cards = [...document.querySelectorAll(".card")];
const zip = (xs, ys) => xs.map((x, k) => [x, ys[k]]);
const fixed = (value, digits = 2) => (value == null || !isFinite(value) ? "n/a" : value.toFixed(digits));
const percent = (value) => (value == null ? "n/a" : `${(100 * value).toFixed(value < 0.1 ? 1 : 0)}%`);
let brain, view;

function viewOf(index) {
  const row = data.components[index], [lower, upper] = data.cutoffs[index];
  return {
    index, map: brain.map(index), point: [row.peak_x, row.peak_y, row.peak_z],
    lower: lower ?? -Infinity, upper: upper ?? Infinity, peak: brain.maps.peaks[index],
  };
}

function drawCard(index) {
  const canvas = cards[index].querySelector("canvas"), shown = viewOf(index);
  let offset = 0;
  for (const normal of [0, 1, 2]) offset += brain.draw(canvas.getContext("2d"), offset, normal, shown);
}

function drawViewer() {
  for (const normal of [0, 1, 2]) {
    const canvas = $(`plane-${normal}`), context = canvas.getContext("2d");
    const { across, up, pitch, top, left } = brain.frame(normal, canvas.height);
    brain.draw(context, 0, normal, view);
    context.fillStyle = "#7fe0a060";
    context.fillRect((view.point[across] - left) / pitch, 0, 1, canvas.height);
    context.fillRect(0, (top - view.point[up]) / pitch, canvas.width, 1);
  }
  const [x, y, z] = view.point.map(Math.round);
  $("position").value = `x ${x}, y ${y}, z ${z} mm; value ${fixed(view.map(view.point), 1)}`;
  $("limits").value = [view.lower, view.upper].filter(isFinite).map((limit) => limit.toFixed(1)).join(", ");
}

function choose(index) {
  const row = data.components[index];
  view = viewOf(index);
  cards.forEach((card, k) => card.classList.toggle("chosen", k === index));
  $("component-title").textContent = `${row.name} ${row.label ?? ""}`;
  Object.assign($("threshold"), { max: view.peak.toFixed(1), value: Math.min(view.upper, view.peak) });
  $("scale-low").textContent = fixed(-view.peak, 1);
  $("scale-high").textContent = fixed(view.peak, 1);
  drawViewer();
  lineChart($("spectrum"), zip(data.frequencies, data.spectra[index] ?? []), [], "Hz", "The TR is not known.");
  const gaussian = data.densityPoints.map((x) => [x, Math.exp((-x * x) / 2) / Math.sqrt(2 * Math.PI)]);
  lineChart($("density"), zip(data.densityPoints, data.densities[index]), gaussian, "value of the source, in SDs");
  const facts = {
    "Variance explained": percent(row.variance_explained),
    "Skewness; excess kurtosis": `${fixed(row.skewness)}; ${fixed(row.kurtosis)}`,
    "Match with the best network, r": fixed(row.label_match),
    "In grey matter": percent(row.grey_share),
    "In CSF": percent(row.csf_share),
    "Within 6 mm of the edge": percent(row.edge_share),
    "Power above 0.1 Hz": percent(row.high_frequency_share),
    "Mean amplitude; fALFF": `${data.amplitude[index]?.toPrecision(3) ?? "n/a"}; ${fixed(data.falff[index])}`,
    "Starts; methods; halves": [row.start_stability, row.method_agreement, row.split_half].map((r) => fixed(r)).join("; "),
  };
  const node = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
  $("facts").replaceChildren(...Object.entries(facts).flatMap(([name, value]) => [node("dt", name), node("dd", value)]));
}

function sortCards(column) {
  const value = (card) => data.components[card.dataset.index][column];
  const compare = (a, b) =>
    a == null || b == null ? (a == null) - (b == null) : typeof a === "string" ? a.localeCompare(b, "en", { numeric: true }) : b - a;
  $("gallery").append(...[...cards].sort((a, b) => compare(value(a), value(b))));
}

function preparePlane(normal) {
  const canvas = $(`plane-${normal}`), { across, up, pitch, top, left, width } = brain.frame(normal, 400);
  Object.assign(canvas, { width, height: 400 }).style.flex = width;
  canvas.onpointerdown = canvas.onpointermove = (event) => {
    if (!event.buttons) return;
    view.point[across] = left + (event.offsetX / canvas.clientWidth) * canvas.width * pitch;
    view.point[up] = top - (event.offsetY / canvas.clientHeight) * canvas.height * pitch;
    drawViewer();
  };
}

async function start() {
  brain = await Brain.open(data.volumes);
  [0, 1, 2].forEach(preparePlane);
  const width = [0, 1, 2].reduce((sum, normal) => sum + brain.frame(normal, 180).width, 0);
  cards.forEach((card, index) => {
    Object.assign(card.querySelector("canvas"), { width, height: 180 });
    card.onclick = () => (choose(index), $("component").scrollIntoView());
  });
  $("sort").onchange = (event) => sortCards(event.target.value);
  $("previous").onclick = () => choose((view.index + cards.length - 1) % cards.length);
  $("next").onclick = () => choose((view.index + 1) % cards.length);
  $("reset").onclick = () => choose(view.index);
  $("threshold").oninput = (event) => {
    view.lower = -(view.upper = event.target.valueAsNumber);
    drawViewer();
  };
  choose(0);
  const spectrum = data.eigenvalues.map((value, k) => [k + 1, value]);
  const kept = [[cards.length, 0], [cards.length, data.eigenvalues[0]]];
  lineChart($("eigenvalues"), spectrum, kept, "direction", "The maps were given, so there was no SVD.");
  for (const kind of ["full_z", "partial_z"]) matrixChart($(kind), data[kind], data.components.map((row) => row.name));
  for (const index of cards.keys()) {
    drawCard(index);
    await new Promise((resume) => setTimeout(resume));  // keeps the page alive with 100 maps
  }
  document.body.dataset.ready = "yes";
}

start();
