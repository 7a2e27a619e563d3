// Each class's spectrum, and the scatter plot of pixels with the cluster centres.

function addClassGroup(svg, value) {
  const group = addShape(svg, "g", { "data-value": value });
  addShape(group, "title", {});
  group.addEventListener("click", () => toggleSelection(value));
  return group;
}

function colorCharts() {
  for (const group of document.querySelectorAll("g[data-value]")) {
    const value = +group.dataset.value;
    group.style.color = state.legend.get(value).color;
    group.firstChild.textContent = state.legend.get(value).name;
    group.classList.toggle("faded", isFaded(value));
    group.classList.toggle("raised", isSelected(value));
  }
  // SVG paints in document order: the selected class goes last, and otherwise the centres.
  for (const selector of ["g.centre", "g.raised"]) {
    for (const group of document.querySelectorAll(selector)) group.parentNode.append(group);
  }
}

function drawSpectra() {
  const { bands, units } = data.spectra;
  const classesWithMeans = data.classes.filter((entry) => entry.means);
  const wavelengths = bands.map((band) => band.wavelength);
  // Label the axis with band names, or with wavelengths if there are many bands.
  const hasManyBands = bands.length > 13;
  const byWavelength = hasManyBands && wavelengths.every(Boolean);
  const order = [...bands.keys()];
  if (wavelengths.every(Boolean)) order.sort((a, b) => wavelengths[a] - wavelengths[b]);
  const positions = order.map((band, index) => (byWavelength ? wavelengths[band] : index));
  const ticks = byWavelength ? null : order.map((band, index) => [index, bands[band].label]);
  const { x, y } = drawAxes(
    getElement("spectra"),
    { numbers: positions, title: byWavelength ? "nm" : "band", ticks },
    { numbers: classesWithMeans.flatMap((entry) => entry.means), title: units },
  );
  for (const { value, means } of classesWithMeans) {
    const group = addClassGroup(getElement("spectra"), value);
    const points = order.map((band, index) => `${x(positions[index])},${y(means[band])}`);
    addShape(group, "polyline", { points: points.join(" "), class: hasManyBands ? "thin" : "" });
    if (!hasManyBands) addShape(group, "path", { d: points.map((point) => `M${point}h0`).join(""), class: "vertices" });
  }
}

function drawScatter() {
  const svg = getElement("scatter");
  const { bands, centres, centreClasses } = data.spectra;
  const [xBand, yBand] = ["x-band", "y-band"].map((id) => getElement(id).selectedIndex);
  const { points = centres.map(() => []), pointClasses = [] } = data.imagery ?? {};
  const createAxis = (band) => ({ numbers: [...trimOutliers(points[band]), ...centres[band]], title: bands[band].label });
  const { x, y, isInside } = drawAxes(svg, createAxis(xBand), createAxis(yBand));
  const pathsByClass = new Map();
  pointClasses.forEach((value, i) => {
    const point = [x(points[xBand][i]), y(points[yBand][i])];
    if (isInside(point)) pathsByClass.set(value, `${pathsByClass.get(value) ?? ""}M${point}h0`);
  });
  for (const [value, d] of pathsByClass) addShape(addClassGroup(svg, value), "path", { d });
  centreClasses.forEach((value, i) => {
    const group = addClassGroup(svg, value);
    group.classList.add("centre");
    addShape(group, "circle", { cx: x(centres[xBand][i]), cy: y(centres[yBand][i]), r: 5 });
  });
}

// Drop 0.2% at each end, so that outliers do not dominate the axis range.
function trimOutliers(numbers) {
  const trimCount = Math.floor(numbers.length / 500);
  return numbers.toSorted((a, b) => a - b).slice(trimCount, numbers.length - trimCount);
}

function drawCharts() {
  drawSpectra();
  drawScatter();
  colorCharts();
}

function initBandSelect(id, roles, defaultIndex) {
  const labels = data.spectra.bands.map((band) => band.label);
  getElement(id).append(...labels.map((label) => new Option(label)));
  getElement(id).selectedIndex = roles.map((role) => labels.indexOf(role)).find((index) => index >= 0) ?? defaultIndex;
  getElement(id).addEventListener("change", drawCharts);
}

if (data.spectra) {
  const bandCount = data.spectra.bands.length;
  initBandSelect("x-band", ["red"], Math.floor(bandCount / 8));
  initBandSelect("y-band", ["nir", "nir08"], bandCount > 13 ? Math.floor(bandCount / 4) : bandCount - 1);
  drawCharts();
  addEventListener("resize", () => state.isPrinting || drawCharts());
  renderCallbacks.push(colorCharts);
} else {
  document.querySelectorAll(".chart").forEach((section) => section.remove());
}
