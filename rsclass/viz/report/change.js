// A change map's dates side by side, and its matrix of transitions.

// `getFill` colours the panel's canvas; where it returns null, `imageUri` shows through.
function addPanel(caption, getFill, imageUri) {
  const figure = getElement("panels").appendChild(getElement("panel").content.firstElementChild.cloneNode(true));
  const image = figure.querySelector("img");
  figure.querySelector("figcaption").textContent = caption;
  if (imageUri) Object.assign(image, { src: imageUri, alt: caption });
  else image.remove();
  renderCallbacks.push(() => paintCanvas(figure.querySelector("canvas"), getFill));
}

function addPanels({ labels, classes }) {
  const dateNames = ["Before", "After"];
  dateNames.forEach((name, date) => addPanel(`${name}: ${labels[date]}`, () => null, data.imagery.images[date].uri));
  dateNames.forEach((name, date) => {
    const findClass = (value) => classes.find((entry) => entry.value === originalClasses.get(value)?.pair[date]);
    addPanel(`Classes ${name.toLowerCase()}`, (value) => findClass(value) ?? getLegendEntry(value));
  });
}

function addClassHeading(row, { name, color }, scope) {
  const heading = row.appendChild(Object.assign(document.createElement("th"), { scope, textContent: name }));
  heading.style.setProperty("--color", color);
}

function addMatrixCell(row, before, after) {
  const cell = Object.assign(row.insertCell(), { className: "number" });
  const entry = data.classes.find(({ pair }) => pair[0] === before.value && pair[1] === after.value);
  cell.classList.toggle("unchanged", before === after);
  if (!entry) return cell.append("0");
  const button = cell.appendChild(Object.assign(document.createElement("button"), { textContent: entry.amountText, title: entry.name }));
  button.addEventListener("click", () => toggleSelection(entry.value));
  renderCallbacks.push(() => cell.classList.toggle("selected", isSelected(entry.value)));
}

function addMatrix({ classes }) {
  const table = getElement("matrix");
  const [head, body] = [table.createTHead().insertRow(), table.createTBody()];
  head.insertCell().textContent = data.unit;
  for (const before of classes) {
    const row = body.insertRow();
    addClassHeading(head, before, "col");
    addClassHeading(row, before, "row");
    for (const after of classes) addMatrixCell(row, before, after);
  }
}

if (data.change) {
  addPanels(data.change);
  addMatrix(data.change);
} else {
  document.querySelectorAll(".change").forEach((section) => section.remove());
}
