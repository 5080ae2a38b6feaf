// gr.Image refuses a file unless the browser types it as image/*, which it does not for .hif, .jp2 or .pgm on every
// system. These capturing listeners pass every file on, so that the server's decoder accepts it or names the cause.
(() => {
  const findInput = (event) => event.target.closest?.(".uploader")?.querySelector("input[type=file]");
  const isImage = (file) => file.type.startsWith("image/");

  function setRetypedFile(input, file) {
    const transfer = new DataTransfer();
    transfer.items.add(new File([file], file.name, { type: "image/unknown" }));
    input.files = transfer.files;
  }

  function retypeChosenFile(event) {
    const input = findInput(event);
    if (input === event.target && input.files.length && !isImage(input.files[0])) setRetypedFile(input, input.files[0]);
  }

  function retypeDroppedFile(event) {
    const [input, file] = [findInput(event), event.dataTransfer.files[0]];
    if (!input || !file || isImage(file)) return;
    event.preventDefault();
    event.stopPropagation();
    setRetypedFile(input, file);
    input.dispatchEvent(new Event("change", { bubbles: true }));
  }

  document.addEventListener("click", (event) => findInput(event)?.removeAttribute("accept"), true);
  document.addEventListener("change", retypeChosenFile, true);
  document.addEventListener("drop", retypeDroppedFile, true);
})();
