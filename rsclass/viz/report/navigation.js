// Zoom, pan, swipe and query the map with a mouse, touch or the keyboard.
// A position is [x, y] in fractions of the frame; a point is in fractions of the full extent.

const frame = getElement("frame");
const zoom = { factor: 1, x: 0, y: 0 }; // x and y are the point at the frame's top left
const MAX_ZOOM = 16;
const CLICK_TOLERANCE = 6; // CSS pixels
const KEY_STEP = 0.05; // of the frame
const KEY_DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const KEY_ZOOMS = { "+": 2, "=": 2, "-": 0.5 };
let markerPoint = null; // the last point that was tapped or reached by the keyboard

const toPoint = ([x, y]) => [zoom.x + x / zoom.factor, zoom.y + y / zoom.factor];

function renderScaleBar(factor) {
  getElement("scale").hidden = !data.widthMetres;
  const visibleMetres = data.widthMetres / factor;
  const magnitude = 10 ** Math.floor(Math.log10(visibleMetres / 4));
  const metres = +(magnitude * [5, 2, 1, 0.5].find((step) => step * magnitude <= visibleMetres / 4)).toPrecision(1);
  getElement("scale").style.width = `${(100 * metres) / visibleMetres}%`;
  const length = metres >= 1000 ? `${metres / 1000} km` : `${metres} m`;
  getElement("scale").textContent = data.hasUniformScale ? length : `${length} mid-map`;
}

function renderView() {
  const { factor, x, y } = state.isPrinting ? { factor: 1, x: 0, y: 0 } : zoom;
  setStyle("--zoom", `scale(${factor}) translate(${-100 * x}%, ${-100 * y}%)`);
  setStyle("--rendering", factor * frame.clientWidth > data.width ? "pixelated" : "auto");
  frame.classList.toggle("zoomed", factor > 1);
  renderScaleBar(factor);
  getElement("marker").hidden = !markerPoint;
  if (markerPoint) {
    const [left, top] = [markerPoint[0] - x, markerPoint[1] - y].map((offset) => `${100 * factor * offset}%`);
    Object.assign(getElement("marker").style, { left, top });
  }
}

// Zoom to `factor`, and pan so that `point` is as near to `position` as the map's edges allow.
function setView(factor, point, position) {
  zoom.factor = clamp(factor, 1, MAX_ZOOM);
  [zoom.x, zoom.y] = point.map((fraction, axis) => clamp(fraction - position[axis] / zoom.factor, 0, 1 - 1 / zoom.factor));
  renderView();
}

function changeZoom(multiplier, position = [0.5, 0.5]) {
  setView(zoom.factor * multiplier, toPoint(position), position);
}

function setMarker(point) {
  markerPoint = point;
  queryPoint(point);
  renderView();
}

function getPosition({ clientX, clientY }) {
  const box = frame.getBoundingClientRect();
  return [(clientX - box.left) / box.width, (clientY - box.top) / box.height];
}

function addPointerListeners() {
  const pointers = new Map(); // the last event of each pressed pointer
  let gesture = null;
  const getDistance = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
  const measurePointers = () => {
    const [first, second = first] = pointers.values();
    const [start, end] = [first, second].map(getPosition);
    return { centre: start.map((fraction, axis) => (fraction + end[axis]) / 2), spread: getDistance(first, second) || 1 };
  };
  const startGesture = (properties) => {
    const { centre, spread } = measurePointers();
    gesture = { point: toPoint(centre), factorPerPixel: zoom.factor / spread, ...properties };
  };
  frame.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    pointers.set(event.pointerId, event);
    frame.setPointerCapture(event.pointerId);
    const isSwipe = pointers.size === 1 && event.target.id === "handle";
    startGesture({ isSwipe, clickEvent: pointers.size === 1 && event });
  });
  frame.addEventListener("pointermove", (event) => {
    if (event.pointerType !== "touch") queryPoint(toPoint(getPosition(event)));
    if (!pointers.has(event.pointerId)) return;
    pointers.set(event.pointerId, event);
    if (gesture.clickEvent && getDistance(gesture.clickEvent, event) > CLICK_TOLERANCE) gesture.clickEvent = null;
    const { centre, spread } = measurePointers();
    if (gesture.isSwipe) setSwipePosition(100 * centre[0]);
    else setView(gesture.factorPerPixel * spread, gesture.point, centre);
  });
  const releasePointer = (event) => {
    if (!pointers.delete(event.pointerId)) return;
    if (event.type === "pointerup" && gesture.clickEvent) {
      const point = toPoint(getPosition(event));
      if (event.pointerType === "touch") setMarker(point);
      toggleSelection(getValueAt(point));
    }
    if (pointers.size) startGesture({});
  };
  for (const type of ["pointerup", "pointercancel"]) frame.addEventListener(type, releasePointer);
  frame.addEventListener("pointerleave", () => queryPoint(markerPoint));
  // One finger scrolls the page until the map is zoomed (see touch-action); two must never do so.
  frame.addEventListener("touchmove", (event) => event.touches.length > 1 && event.cancelable && event.preventDefault(), { passive: false });
  frame.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return; // without a modifier, the wheel scrolls the page
    event.preventDefault();
    changeZoom(event.deltaY < 0 ? 1.25 : 0.8, getPosition(event));
  });
}

function handleMapKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const [direction, multiplier] = [KEY_DIRECTIONS[event.key], KEY_ZOOMS[event.key]];
  let point = markerPoint ?? toPoint([0.5, 0.5]);
  if (direction) {
    const step = (event.shiftKey ? KEY_STEP / 10 : KEY_STEP) / zoom.factor;
    point = point.map((fraction, axis) => clamp(fraction + step * direction[axis], 0, 1 - 1e-9));
  } else if (event.key === "Enter" || event.key === " ") {
    toggleSelection(getValueAt(point));
  } else if (!multiplier) {
    return;
  }
  event.preventDefault();
  setView(zoom.factor * (multiplier ?? 1), point, [0.5, 0.5]);
  setMarker(point);
}

addPointerListeners();
frame.addEventListener("keydown", handleMapKey);
frame.addEventListener("focus", () => frame.matches(":focus-visible") && setMarker(toPoint([0.5, 0.5])));
frame.addEventListener("blur", () => setMarker(null));
getElement("zoom-in").addEventListener("click", () => changeZoom(2));
getElement("zoom-out").addEventListener("click", () => changeZoom(0.5));
renderCallbacks.push(renderView);
