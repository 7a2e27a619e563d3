// The class and the coordinates at a point, which is [x, y] in fractions of the full extent.

let queriedPoint = null;

function getValueAt([x, y]) {
  const toIndex = (fraction, size) => clamp(Math.floor(fraction * size), 0, size - 1);
  return values[toIndex(y, data.height) * data.width + toIndex(x, data.width)];
}

function formatDegrees(longitude, latitude) {
  const format = (degrees, hemispheres) =>
    `${Math.abs(degrees).toFixed(data.coordinates.degreeDecimals)}° ${hemispheres[+(degrees < 0)]}`;
  return `${format(latitude, "NS")}, ${format(longitude, "EW")}`;
}

// Interpolate surface normals, which are continuous at the antimeridian and the poles.
function interpolateDegrees(point, normals) {
  const cellCount = normals.length - 1;
  const [[column, u], [row, v]] = point.map((fraction) => {
    const index = clamp(Math.floor(fraction * cellCount), 0, cellCount - 1);
    return [index, fraction * cellCount - index];
  });
  const interpolate = (start, end, weight) => start.map((value, axis) => value + weight * (end[axis] - value));
  const [top, bottom] = [row, row + 1].map((index) => interpolate(normals[index][column], normals[index][column + 1], u));
  const [x, y, z] = interpolate(top, bottom, v);
  return [Math.atan2(y, x), Math.atan2(z, Math.hypot(x, y))].map((radians) => (radians * 180) / Math.PI);
}

function formatCoordinates(point) {
  if (!data.coordinates) return "";
  const { type, transform: [a, b, c, d, e, f], decimals, normals } = data.coordinates;
  const [x, y] = [a * point[0] + b * point[1] + c, d * point[0] + e * point[1] + f];
  if (type === "pixel") return `column ${Math.floor(x)}, row ${Math.floor(y)}`;
  if (type === "degree") return formatDegrees(x - 360 * Math.round(x / 360), y);
  const projected = `x ${x.toFixed(decimals)}, y ${y.toFixed(decimals)}`;
  return normals ? `${formatDegrees(...interpolateDegrees(point, normals))} · ${projected}` : projected;
}

function renderQuery() {
  const name = queriedPoint && (getLegendEntry(getValueAt(queriedPoint))?.name ?? "Not mapped");
  getElement("hovered-class").textContent = name ?? "";
  getElement("coordinates").textContent = queriedPoint ? formatCoordinates(queriedPoint) : "";
}

function queryPoint(point) {
  queriedPoint = point;
  renderQuery();
}

renderCallbacks.push(renderQuery);
