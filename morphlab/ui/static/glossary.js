// Opens the glossary dialog at the entry that a clicked element's `data-term` names, or at the top if it is empty.
document.addEventListener("click", ({ target }) => {
  const link = target.closest?.("[data-term]");
  if (!link) return;
  const dialog = document.getElementById("glossary");
  dialog.showModal();
  dialog.scrollTop = 0;
  const entry = dialog.querySelector(`[data-entry="${link.dataset.term}"]`);
  entry?.focus({ preventScroll: true });
  entry?.scrollIntoView({ block: "center" });
});
