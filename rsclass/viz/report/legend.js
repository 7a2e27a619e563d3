// The legend table.

const MAX_PRINTED_COLUMN_LENGTH = 14; // rows
const sumMembers = (entry, field) => entry.members.reduce((sum, value) => sum + originalClasses.get(value)[field], 0);

function getNameError(name) {
  if (!sanitiseText(name)) return "Enter a name.";
  return data.editing.rules.rejectedNames.includes(sanitiseText(name)) ? "This is a spreadsheet error. Enter a name." : "";
}

// Describe what relabel will do to a class beyond the user's edits of its row.
function describeConsequences(value) {
  const entry = state.legend.get(value);
  const otherValues = entry.members.filter((member) => member !== value);
  const sentences = [];
  if (otherValues.length) {
    sentences.push(`Merges with ${otherValues.join(", ")}: ${sumMembers(entry, "percent").toFixed(1)}% in total.`);
  }
  if (entry.isCoverInferred) sentences.push(`This name sets the cover to ${entry.cover}.`);
  if (entry.value !== value) sentences.push(`New value: ${entry.value}.`);
  return sentences.join(" ");
}

function addLegendRow(body, { value, name, amountText, percentText }) {
  const row = body.appendChild(getElement("class-row").content.firstElementChild.cloneNode(true));
  const button = row.querySelector(".highlight");
  button.textContent = originalClasses.has(value) ? value : "–";
  row.querySelector(".label").textContent = name;
  row.querySelector(".amount").textContent = amountText;
  row.querySelector(".percent").textContent = percentText ?? "";
  row.addEventListener("click", (event) => event.target.closest(".color, .cover") || toggleSelection(value));
  renderCallbacks.push(() => {
    const entry = getLegendEntry(value);
    row.classList.toggle("selected", isSelected(value));
    row.querySelector(".swatch").style.background = formatFill(entry);
    row.querySelector(".doubtful").hidden = !entry.isDoubtful;
    button.setAttribute("aria-pressed", isSelected(value));
    button.setAttribute("aria-label", `Highlight ${entry.name}`);
    if (value === state.selectedValue) selectedRow = row;
  });
  return row;
}

function formatFill({ color, hatch }) {
  if (!hatch) return color;
  return `repeating-linear-gradient(${hatch.slope * 45}deg, ${hatch.color} 0 2px, ${color} 2px 6px)`;
}

function addEditors(row, value) {
  const getField = (name) => row.querySelector(`.${name}`);
  getField("label").ariaHidden = "true"; // it sizes the text area, and replaces it in print
  getField("cover").append(...Object.keys(data.editing.rules.coverColors).map((cover) => new Option(cover)));
  for (const [field, label] of Object.entries({ name: "Name", cover: "Cover", color: "Colour" })) {
    getField(field).setAttribute("aria-label", `${label} of class ${value}`);
    getField(field).addEventListener(field === "cover" ? "change" : "input", ({ target }) =>
      editField(value, field, target.value.replaceAll("\n", " ")));
  }
  getField("name").addEventListener("keydown", (event) => event.key === "Enter" && !event.isComposing && event.preventDefault());
  renderCallbacks.push(() => {
    const { cover, color } = state.legend.get(value);
    const name = getEditedName(value);
    for (const [field, text] of Object.entries({ name, cover, color })) {
      if (getField(field).value !== text) getField(field).value = text; // an assignment moves the caret
    }
    getField("label").textContent = `${name} `;
    getField("name").setCustomValidity(getNameError(name));
    getField("note").textContent = getNameError(name) || describeConsequences(value);
  });
}

let [selectedRow, revealedValue] = [null, null];

// Scroll the table, but not the page, to a newly selected row.
function revealSelectedRow() {
  if (state.selectedValue !== revealedValue && getSelectedEntry()) {
    const container = getElement("legend-scroll");
    const [rowBox, box] = [selectedRow, container].map((element) => element.getBoundingClientRect());
    const top = Math.max(box.top + getElement("legend").tHead.offsetHeight, 0);
    const bottom = Math.min(box.bottom, innerHeight);
    container.scrollTop += Math.min(rowBox.top - top, 0) + Math.max(rowBox.bottom - bottom, 0);
  }
  revealedValue = state.selectedValue;
}

const removeEditors = (row) => row.querySelectorAll(".name, .cover, .color").forEach((field) => field.remove());
for (const entry of data.classes) {
  const row = addLegendRow(getElement("classes"), entry);
  if (data.editing) addEditors(row, entry.value);
  else removeEditors(row);
}
for (const gap of data.gaps) removeEditors(addLegendRow(getElement("gaps"), gap));
if (!data.editing) document.querySelectorAll(".editing").forEach((element) => element.remove());
getElement("legend-scroll").classList.toggle("long", data.classes.length > MAX_PRINTED_COLUMN_LENGTH);
getElement("unit").textContent = data.unit;
renderCallbacks.push(revealSelectedRow);
