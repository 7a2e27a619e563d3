// The first rendering, after every other script has registered its callback.

renderAll();
document.body.classList.add("ready");
