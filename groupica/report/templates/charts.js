function svgNode(parent, tag, attributes, text = "") {
  const node = parent.appendChild(document.createElementNS(parent.namespaceURI, tag));
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
}

function ticks(low, high) {
  const rough = (high - low) / 5, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough), values = [];
  for (let k = Math.ceil(low / step); k * step <= high * 1.0001; k++) values.push(+(k * step).toPrecision(6));
  return values;
}

// `line` and `guide` are lists of [x, y]; the guide is dashed.
function lineChart(svg, line, guide, label, whenEmpty) {
  svg.replaceChildren();
  svg.setAttribute("viewBox", "0 0 400 220");
  if (line.length < 2 || line.some(([, y]) => y === null)) return svgNode(svg, "text", { x: 0, y: 20 }, whenEmpty);
  const low = line[0][0], high = line.at(-1)[0], top = 1.05 * Math.max(...[...line, ...guide].map(([, y]) => y), 1e-9);
  const X = (x) => 40 + (345 * (x - low)) / (high - low), Y = (y) => 185 - (178 * y) / top;
  const path = (points) => "M" + points.map(([x, y]) => `${X(x)},${Y(y)}`).join("L");
  for (const y of ticks(0, top)) {
    svgNode(svg, "path", { d: path([[low, y], [high, y]]), stroke: "#e8ebef" });
    svgNode(svg, "text", { x: 34, y: Y(y) + 4, "text-anchor": "end" }, y);
  }
  for (const x of ticks(low, high)) svgNode(svg, "text", { x: X(x), y: 200, "text-anchor": "middle" }, x);
  svgNode(svg, "text", { x: 212, y: 216, "text-anchor": "middle" }, label);
  svgNode(svg, "path", { d: path([[low, 0], ...line, [high, 0]]), fill: "#0072b21c" });
  svgNode(svg, "path", { d: path(line), fill: "none", stroke: "#0072b2", "stroke-width": 2 });
  if (guide.length) svgNode(svg, "path", { d: path(guide), fill: "none", stroke: "#667080", "stroke-dasharray": "4 3" });
}

// `fisher` holds the upper triangle, row by row.
function matrixChart(canvas, fisher, names) {
  const size = names.length, margin = 44, cell = 640 / size, context = canvas.getContext("2d");
  const r = names.map(() => names.map(() => null)), readout = canvas.nextElementSibling;
  for (let i = 0, n = 0; i < size; i++) for (let j = i + 1; j < size; j++) r[i][j] = r[j][i] = Math.tanh(fisher[n++]);
  const reach = Math.max(0.1, ...r.map((row) => Math.max(...row.map(Math.abs))));
  canvas.width = canvas.height = 640 + margin;
  Object.assign(context, { font: "18px sans-serif", textAlign: "center", textBaseline: "middle" });
  r.forEach((row, i) => {
    row.forEach((value, j) => {
      context.fillStyle = value === null ? "#dfe3e9" : `rgba(${value > 0 ? "196,48,30" : "0,98,170"},${Math.abs(value) / reach})`;
      context.fillRect(margin + j * cell, margin + i * cell, cell, cell);
    });
    if (i % Math.ceil(size / 20)) return;
    context.fillStyle = "#667080";
    context.fillText(i + 1, margin / 2, margin + (i + 0.5) * cell);
    context.fillText(i + 1, margin + (i + 0.5) * cell, margin / 2);
  });
  const legend = (readout.value = `Blue to red: r from -${reach.toFixed(2)} to ${reach.toFixed(2)}`);
  canvas.onpointermove = (event) => {
    const index = (offset) => Math.floor(((offset * canvas.width) / canvas.clientWidth - margin) / cell);
    const i = index(event.offsetY), j = index(event.offsetX), value = r[i]?.[j];
    readout.value = value == null ? legend : `${names[i]} with ${names[j]}: r = ${value.toFixed(2)}`;
  };
  canvas.onpointerleave = () => (readout.value = legend);
}
