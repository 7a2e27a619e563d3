// Predict the legend that `rsclass relabel` derives from edited rows.
// This mirrors apply_edits in landcover/edit.py; tests/viz/test_report_rules.py compares the two.

const sanitiseText = (text) => text.normalize("NFC").replace(/[\s\p{Cc}\p{Cs}\ufffe\uffff]+/gu, " ").trim();
// Python's str.casefold, which leaves the dotless i unchanged.
const foldCase = (text) => text.replace(/[^ı]/gu, (character) => character.toLowerCase().toUpperCase().toLowerCase());
const parseColor = (color) => [1, 3, 5].map((offset) => parseInt(color.slice(offset, offset + 2), 16));

function inferCover(name, coversByName) {
  const stem = name.replace(/\s+\p{Nd}+$/u, "").normalize("NFKC").trim();
  const key = foldCase(stem.replace(/(?<=[\p{L}\p{N}_])([\s_-]+|[.,;]$)/gu, ""));
  return Object.hasOwn(coversByName, key) ? coversByName[key] : null;
}

// Return shade `rank` of `count` shades of `color`, where 0 is the darkest.
function computeShade(color, rank, count) {
  if (count === 1) return color;
  const channels = parseColor(color).map((channel) => channel / 255);
  const [low, high] = [Math.min(...channels), Math.max(...channels)];
  const baseLightness = (low + high) / 2;
  const range = Math.min(0.44, 0.11 * count);
  const lightness = Math.min(Math.max(0.14, baseLightness - range / 2), 0.92 - range) + (range * rank) / (count - 1);
  // At constant hue and saturation, a channel's offset from the lightness is proportional to this.
  const getMaxChroma = (value) => Math.min(value, 1 - value);
  const gain = getMaxChroma(lightness) / getMaxChroma(baseLightness);
  const bytes = channels.map((channel) => Math.round(255 * (lightness + gain * (channel - baseLightness)) + 1e-9));
  return `#${bytes.map((byte) => byte.toString(16).padStart(2, "0")).join("")}`;
}

function selectContrastingShade(color, otherColors) {
  const count = 2 * otherColors.length + 1;
  const others = otherColors.map(parseColor);
  const shades = Array.from({ length: count }, (_, rank) => computeShade(color, rank, count));
  const distances = shades.map(parseColor).map((rgb) =>
    Math.min(...others.map((other) => other.reduce((sum, channel, i) => sum + (channel - rgb[i]) ** 2, 0))));
  return shades[distances.indexOf(Math.max(...distances))];
}

// Merge rows of one name. Edited fields take precedence; the rest are the primary row's.
function mergeRows(rows, coversByName) {
  const namedCover = inferCover(rows[0].name, coversByName);
  const isEdited = (row, field) => row[field] !== row.original[field];
  const sorted = rows.toSorted((a, b) =>
    isEdited(a, "name") - isEdited(b, "name") ||
    (a.cover !== namedCover) - (b.cover !== namedCover) ||
    b.original.fraction - a.original.fraction);
  const [primary] = sorted;
  const findEdit = (field) => sorted.find((row) => isEdited(row, field))?.[field];
  const cover = findEdit("cover") ?? (namedCover && isEdited(primary, "name") ? namedCover : primary.cover);
  const color = findEdit("color") ?? primary.color;
  const isColorCurrent = findEdit("color") || rows.some(({ original }) => original.cover === cover && original.color === color);
  return {
    members: rows.map((row) => row.original.value),
    name: primary.name,
    cover,
    color: isColorCurrent ? color : null,
    isCoverInferred: !findEdit("cover") && cover !== primary.cover,
    isDoubtful: primary.original.doubtful && !findEdit("name") && !findEdit("cover"),
  };
}

// Return the merged classes. Each of `rows` has a name, a cover, a color and its `original` class.
function predictLegend(rows, { coverColors, coversByName }) {
  const groups = new Map();
  for (const row of rows) {
    const name = sanitiseText(row.name) || row.original.name;
    groups.set(foldCase(name), [...(groups.get(foldCase(name)) ?? []), { ...row, name }]);
  }
  const legend = [...groups.values()].map((group) => mergeRows(group, coversByName));
  legend.forEach((entry, index) => {
    entry.value = legend.length < rows.length ? index + 1 : entry.members[0];
    const otherColors = legend.filter((other) => other.color && other.cover === entry.cover).map((other) => other.color);
    entry.color ??= selectContrastingShade(coverColors[entry.cover], otherColors);
  });
  return legend;
}
