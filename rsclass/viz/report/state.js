// The legend state. The table, the map, the charts and the saved file are all rendered from it.

const getElement = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const data = JSON.parse(getElement("data").textContent);
const originalClasses = new Map(data.classes.map((entry) => [entry.value, entry]));
const STORAGE_KEY = `rsclass-legend-${data.editing?.digest}`;
const renderCallbacks = []; // each is called when the state changes

const state = {
  edits: {}, // by class value, the name, cover and color that the user chose
  undoStack: [], // earlier values of `edits`
  lastEditedField: null, // consecutive edits of one field are one undo step
  isStored: true, // whether local storage has `edits`
  savedEdits: null, // `edits` as JSON at the last download
  legend: new Map(), // by class value, the class that relabel will make
  selectedValue: null, // a class value, or the value of a category of unmapped ground
  isPrinting: false,
};

const renderAll = () => renderCallbacks.forEach((callback) => callback());
const hasEdits = () => Object.keys(state.edits).length > 0;
const isDownloadCurrent = () => state.savedEdits === JSON.stringify(state.edits);
const getEditedName = (value) => state.edits[value]?.name ?? originalClasses.get(value).name;
// Return the predicted class, or the category of unmapped ground.
const getLegendEntry = (value) => state.legend.get(value) ?? data.gaps.find((gap) => gap.value === value);
const getSelectedEntry = () => (state.isPrinting ? undefined : getLegendEntry(state.selectedValue));
const isSelected = (value) => getSelectedEntry() !== undefined && getLegendEntry(value) === getSelectedEntry();
const isFaded = (value) => getSelectedEntry() !== undefined && !isSelected(value);

function toggleSelection(value) {
  state.selectedValue = isSelected(value) ? null : value;
  renderAll();
}

function setEdits(edits) {
  const rows = data.classes.map((original) => ({ ...original, ...edits[original.value], original }));
  const legend = data.editing
    ? predictLegend(rows, data.editing.rules)
    : data.classes.map((entry) => ({ ...entry, members: [entry.value], isDoubtful: entry.doubtful }));
  state.edits = edits;
  state.legend = new Map(legend.flatMap((entry) => entry.members.map((value) => [value, entry])));
}

function storeEdits(edits) {
  setEdits(edits);
  try {
    if (hasEdits()) localStorage.setItem(STORAGE_KEY, JSON.stringify(edits));
    else localStorage.removeItem(STORAGE_KEY);
    state.isStored = true;
  } catch {
    state.isStored = false; // storage is disabled or full
  }
  renderAll();
}

function loadEdits() {
  try {
    setEdits(state.isStored ? JSON.parse(localStorage.getItem(STORAGE_KEY) ?? "{}") : state.edits);
  } catch {
    setEdits(state.edits);
  }
}

function commitEdits(edits, fieldKey = null) {
  if (fieldKey === null || fieldKey !== state.lastEditedField) state.undoStack.push(state.edits);
  state.lastEditedField = fieldKey;
  storeEdits(edits);
}

function editField(value, field, text) {
  // Merged rows have one cover and one color. relabel detects only a value that differs from a
  // row's original, so the edit is recorded on the first such row.
  const members = field === "name" ? [value] : [value, ...state.legend.get(value).members];
  const target = members.find((member) => originalClasses.get(member)[field] !== text);
  const edits = structuredClone(state.edits);
  for (const member of members) delete edits[member]?.[field];
  if (target !== undefined) edits[target] = { ...edits[target], [field]: text };
  const entries = Object.entries(edits).filter(([, fields]) => Object.keys(fields).length);
  commitEdits(Object.fromEntries(entries), `${value} ${field}`);
}

function undoEdit() {
  state.lastEditedField = null;
  storeEdits(state.undoStack.pop());
}

function setPrinting(isPrinting) {
  state.isPrinting = isPrinting;
  renderAll();
}

loadEdits();
// Another tab may have edited the legend, also while this page was in the back-forward cache.
for (const type of ["pageshow", "storage"]) {
  addEventListener(type, () => {
    loadEdits();
    renderAll();
  });
}
addEventListener("focusout", () => (state.lastEditedField = null));
addEventListener("keydown", (event) => event.key === "Escape" && toggleSelection(null));
addEventListener("beforeprint", () => setPrinting(true));
addEventListener("afterprint", () => setPrinting(false));
// A page cannot detect a blocked download, so only stored edits are safe after saving.
addEventListener("beforeunload", (event) => {
  if (hasEdits() && !(state.isStored && isDownloadCurrent())) event.preventDefault();
});
