// Save the legend as the CSV file that `rsclass relabel` reads.

const replaceMapSuffix = (suffix) => data.editing.file.replace(/\.tiff?$/i, suffix);

function formatCsvCell(cell) {
  if (typeof cell !== "string") return cell ?? "";
  // A spreadsheet would evaluate such text as a formula. rsclass removes the apostrophe on reading.
  const text = /^'*\s*[=+\-@]/.test(cell) ? `'${cell}` : cell;
  return `"${text.replaceAll('"', '""')}"`;
}

function formatLegendCsv() {
  const records = data.editing.records.map((record) => {
    const { cover, color } = state.legend.get(record.value);
    return { ...record, name: sanitiseText(getEditedName(record.value)), cover, color };
  });
  const rows = [Object.keys(records[0]), ...records.map(Object.values)];
  return rows.map((row) => `${row.map(formatCsvCell).join(",")}\r\n`).join("");
}

function formatRelabelCommand() {
  const quotePath = (name) => {
    const path = name.replace(/^-/, "./-");
    return /^[\w./-]+$/.test(path) ? path : `'${path.replaceAll("'", "'\\''")}'`;
  };
  const [map, legend, output] = ["$&", ".edited.csv", "-final$&"].map(replaceMapSuffix).map(quotePath);
  return `rsclass relabel ${map} --legend ${legend} -o ${output} --report`;
}

function saveLegend() {
  if (![...document.querySelectorAll(".name")].every((name) => name.reportValidity())) return;
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", formatLegendCsv()], { type: "text/csv" }));
  link.download = replaceMapSuffix(".edited.csv");
  link.click();
  state.savedEdits = JSON.stringify(state.edits);
  renderAll();
}

function renderEditStatus() {
  getElement("undo").disabled = !state.undoStack.length;
  getElement("discard").disabled = !hasEdits();
  getElement("command-hint").hidden = !isDownloadCurrent();
  getElement("edit-status").hidden = !hasEdits();
  getElement("storage-status").textContent = state.isStored
    ? "This browser keeps the edits."
    : "This browser cannot keep the edits: save them before you leave.";
}

if (data.editing) {
  getElement("command").textContent = formatRelabelCommand();
  getElement("save").addEventListener("click", saveLegend);
  getElement("undo").addEventListener("click", undoEdit);
  getElement("discard").addEventListener("click", () => commitEdits({}));
  renderCallbacks.push(renderEditStatus);
}
