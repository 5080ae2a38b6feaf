// The lesson's keys, and the room vote's link.
(() => {
  // "?vote=CODE" is short enough to type. It is expanded before client.js first reads the URL.
  const roomCode = new URLSearchParams(location.search).get("vote");
  if (roomCode) {
    const query = new URLSearchParams({ tab: "detect", "detect.view": "quiz", "detect.room": roomCode });
    history.replaceState(null, "", `?${query}`);
  }

  document.addEventListener("click", ({ target }) => {
    if (target.closest?.("[data-open-room]")) morphlab.sendAction("room.open", location.origin + location.pathname);
  });

  // A presentation remote sends PageDown and PageUp.
  document.addEventListener("keydown", (event) => {
    const button = document.querySelector(`.lesson-step [data-key="${CSS.escape(event.key)}"] button`);
    if (!button || document.querySelector("dialog[open]")) return;
    event.preventDefault();
    button.click();
  });
})();
