// Synchronizes the Compare tab's panes: the sliders, and a pointer dragged over any pane, set CSS variables.
(() => {
  function setViewVariable(name, value) {
    document.documentElement.style.setProperty(`--view-${name}`, value);
    document.querySelector(`[data-view="${name}"]`).value = value;
  }

  function panToPointer(event) {
    const box = event.buttons && event.target.closest?.(".pane")?.getBoundingClientRect();
    if (!box) return;
    setViewVariable("x", Math.round((100 * (event.clientX - box.left)) / box.width));
    setViewVariable("y", Math.round((100 * (event.clientY - box.top)) / box.height));
  }

  document.addEventListener("input", ({ target }) => {
    if (target.dataset.view) setViewVariable(target.dataset.view, target.value);
  });
  document.addEventListener("pointerdown", panToPointer);
  document.addEventListener("pointermove", panToPointer);
})();
