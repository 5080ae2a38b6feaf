// Opens a subject's chooser as a popover, and closes it as soon as a thumbnail or a photo has been sent.
(() => {
  function openChooser(slot, opener) {
    const chooser = document.getElementById(`chooser-${slot}`);
    Object.assign(chooser, { popover: "auto", role: "dialog", ariaLabel: `Chooser ${slot.toUpperCase()}` });
    chooser.ontoggle = ({ newState }) => newState === "closed" && stopCameras(chooser);
    chooser.showPopover();
    for (const image of chooser.querySelectorAll("img[data-src]:not([src])")) image.src = image.dataset.src;
    const selectedName = opener.closest("[data-subject]").dataset.subject;
    for (const button of chooser.querySelectorAll(".gallery button")) {
      button.ariaPressed = `${JSON.parse(button.dataset.value) === selectedName}`;
    }
    (chooser.querySelector("[aria-pressed=true]") ?? chooser.querySelector("button")).focus();
  }

  // A closed popover stays in the DOM. Selecting the file source makes gr.Image release the camera.
  function stopCameras(chooser) {
    for (const button of chooser.querySelectorAll(".uploader:has(video) [aria-label='Upload file']")) button.click();
  }

  document.addEventListener("click", ({ target }) => {
    const opener = target.closest?.("[data-chooser]");
    if (opener) openChooser(opener.dataset.chooser, opener);
  });

  const root = document.documentElement;
  new MutationObserver(() => {
    if (root.dataset.sync === "pending") document.querySelector(".chooser:popover-open")?.hidePopover();
  }).observe(root, { attributeFilter: ["data-sync"] });
})();
