// Scales and axes for the charts. One SVG unit is one CSS pixel, so text has one size at any width.

const TICK_GAP = 10; // minimum pixels between labels
const MAX_TICK_LABEL_LENGTH = 14;
const textContext = Object.assign(document.createElement("canvas").getContext("2d"), { font: "12px system-ui, sans-serif" });
const measureText = (text) => textContext.measureText(text).width;

function addShape(parent, tag, attributes, text = "") {
  const shape = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  shape.textContent = text;
  return parent.appendChild(shape);
}

// Return a linear scale from the range of `numbers` to [start, end], with round [number, label] ticks.
function createScale(numbers, start, end) {
  const minimum = numbers.reduce((a, b) => Math.min(a, b), numbers[0] ?? 0);
  const maximum = numbers.reduce((a, b) => Math.max(a, b), minimum);
  const margin = 0.04 * (maximum - minimum || Math.abs(maximum) || 1);
  const [low, high] = [minimum - margin, maximum + margin];
  const magnitude = 10 ** Math.floor(Math.log10((high - low) / 7));
  const step = magnitude * [1, 2, 5, 10].find((multiple) => multiple * magnitude >= (high - low) / 7);
  const ticks = Array.from({ length: 8 }, (_, i) => +((Math.ceil(low / step) + i) * step).toPrecision(9));
  const scale = (number) => +(start + ((number - low) / (high - low)) * (end - start)).toFixed(1);
  scale.ticks = ticks.filter((tick) => tick <= high).map((tick) => [tick, `${tick}`]);
  return scale;
}

// Return every nth tick, for the smallest n at which no labels overlap.
function selectTicks(scale) {
  const shorten = (label) => (label.length > MAX_TICK_LABEL_LENGTH ? `…${label.slice(1 - MAX_TICK_LABEL_LENGTH)}` : label);
  const ticks = scale.ticks.map(([number, label]) => [number, shorten(label)]);
  if (ticks.length < 2) return ticks;
  const labelWidth = Math.max(...ticks.map(([, label]) => measureText(label)));
  const spacing = (scale(ticks.at(-1)[0]) - scale(ticks[0][0])) / (ticks.length - 1);
  const interval = Math.ceil((labelWidth + TICK_GAP) / spacing);
  return ticks.filter((_, index) => index % interval === 0);
}

// Clear `svg` and draw its axes. Each axis has `numbers`, a `title`, and optionally `ticks`.
function drawAxes(svg, xAxis, yAxis) {
  const width = Math.max(240, svg.parentElement.clientWidth);
  const height = Math.round(clamp(0.6 * width, 260, 400));
  const [top, bottom, right] = [10, height - 44, width - 10];
  const y = createScale(yAxis.numbers, bottom, top);
  const left = 30 + Math.max(...y.ticks.map(([, label]) => measureText(label)));
  const x = createScale(xAxis.numbers, left, right);
  x.ticks = xAxis.ticks ?? x.ticks;
  const centredText = { "text-anchor": "middle" };
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  svg.replaceChildren();
  for (const [number, label] of selectTicks(x)) {
    addShape(svg, "line", { x1: x(number), x2: x(number), y1: top, y2: bottom });
    const centre = Math.min(x(number), width - measureText(label) / 2);
    addShape(svg, "text", { x: centre, y: bottom + 18, ...centredText }, label);
  }
  for (const [number, label] of y.ticks) {
    addShape(svg, "line", { x1: left, x2: right, y1: y(number), y2: y(number) });
    addShape(svg, "text", { x: left - 6, y: Math.min(y(number) + 4, bottom), "text-anchor": "end" }, label);
  }
  addShape(svg, "text", { x: (left + right) / 2, y: bottom + 38, ...centredText }, xAxis.title);
  addShape(svg, "text", { transform: `translate(13 ${(top + bottom) / 2}) rotate(-90)`, ...centredText }, yAxis.title);
  const isInside = ([column, row]) => column >= left && column <= right && row >= top && row <= bottom;
  return { x, y, isInside };
}
