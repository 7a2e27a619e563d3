// Draw the map and its imagery.

async function inflateBase64(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

// Return each pixel's class value, or else GAP_OFFSET plus its category of unmapped ground.
async function decodeValues() {
  const classValues = await inflateBase64(data.values);
  const gapCodes = data.imagery?.gapCodes && (await inflateBase64(data.imagery.gapCodes));
  const decoded = new Uint16Array(classValues);
  for (let i = 0; i < decoded.length; i++) decoded[i] ||= data.gapOffset + (gapCodes?.[i] ?? 0);
  return decoded;
}

const values = await decodeValues();
const VALUE_COUNT = 2 * data.gapOffset;
const HATCH_PERIOD = Math.ceil(Math.max(data.width, data.height) / 110); // image pixels
const setStyle = (name, value) => document.body.style.setProperty(name, value);
const packRgba = (rgba) => new Uint32Array(Uint8Array.from(rgba).buffer)[0];
const paintedPalettes = new WeakMap(); // by canvas, as text

// Return the translucent overlay for unselected pixels, which contrasts with the selected colour.
function getOverlayRgba() {
  const [red, green, blue] = parseColor(getSelectedEntry()?.color ?? "#000000");
  return 0.3 * red + 0.6 * green + 0.1 * blue > 140 ? [0, 0, 0, 200] : [255, 255, 255, 200];
}

// Paint `values`. `getFill` returns the {color, hatch} of a value, or null for transparency.
function paintCanvas(canvas, getFill) {
  const [colors, hatchColors, slopes] = [Uint32Array, Uint32Array, Int8Array].map((type) => new type(VALUE_COUNT));
  const overlay = packRgba(getOverlayRgba());
  for (let value = 0; value < VALUE_COUNT; value++) {
    const fill = !isFaded(value) && getFill(value);
    colors[value] = fill ? packRgba([...parseColor(fill.color), 255]) : isFaded(value) ? overlay : 0;
    if (!fill?.hatch) continue;
    hatchColors[value] = packRgba([...parseColor(fill.hatch.color), 255]);
    slopes[value] = fill.hatch.slope;
  }
  if (paintedPalettes.get(canvas) === colors.join()) return;
  paintedPalettes.set(canvas, colors.join());
  const { width, height } = data;
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  for (let y = 0, i = 0; y < height; y++) {
    for (let x = 0; x < width; x++, i++) {
      const slope = slopes[values[i]];
      const isHatched = slope && (x + height - slope * y) % HATCH_PERIOD < HATCH_PERIOD / 3;
      pixels[i] = (isHatched ? hatchColors : colors)[values[i]];
    }
  }
  Object.assign(canvas, { width, height }).getContext("2d").putImageData(image, 0, 0);
}

function setSwipePosition(percent) {
  getElement("swipe").value = percent;
  setStyle("--swipe", `${getElement("swipe").value}%`);
}

function initImagery(images) {
  for (const id of ["image-choice", "imagery", "handle", "swipe"]) getElement(id).hidden = !images;
  setSwipePosition(images ? getElement("swipe").value : 0);
  if (!images) return;
  const showSelectedImage = () => (getElement("imagery").src = images[getElement("image-select").selectedIndex].uri);
  getElement("image-select").append(...images.map((image) => new Option(image.name)));
  getElement("image-select").addEventListener("change", showSelectedImage);
  getElement("swipe").addEventListener("input", (event) => setSwipePosition(event.target.value));
  showSelectedImage();
}

setStyle("--aspect", data.width / data.height);
initImagery(data.imagery?.images);
renderCallbacks.push(() => paintCanvas(getElement("map"), getLegendEntry));
