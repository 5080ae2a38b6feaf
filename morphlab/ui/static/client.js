// Keeps the page equal to the visitor's state on the server: sends actions in order, and applies snapshots.
window.morphlab = (() => {
  const VISITOR_KEY = "morphlab-visitor";
  const HEARTBEAT_MS = 15_000;
  const LIVE_POLL_MS = 500; // while the page displays other visitors' changes
  const RETRY_MS = 1_000;
  const POLL_TIMEOUT_MS = 10_000;
  const ACTION_TIMEOUT_MS = 120_000;
  const PAINT_TIMEOUT_MS = 1_000;

  const regions = new Map(); // name -> {hash, html, images, is_stale}, and `frame` for a slider's prefetched result
  const shownProperties = new Map(); // control name -> the properties that its Gradio component has
  const queue = []; // actions that have not been sent
  let sentActions = []; // actions whose snapshot has not been applied
  let snapshot = { version: -1, controls: {} };
  let interruptWait = () => {};
  let onControlsUpdated = () => {};

  const root = document.documentElement;
  const isEqual = (first, second) => JSON.stringify(first) === JSON.stringify(second);
  const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

  // Returns the frame of the region `name` that is nearest to its slider, unless another control has changed too.
  function findFrame(name) {
    const frames = [...regions.values()].filter((region) => region.frame?.of === name && !region.is_stale);
    const control = frames[0]?.frame.control;
    if (!control || [...sentActions, ...queue].some((action) => action.name !== control)) return null;
    const value = shownProperties.get(control)?.value ?? NaN;
    const getDistance = ({ frame }) => Math.abs(frame.value - value);
    const nearest = frames.reduce((best, other) => (getDistance(other) < getDistance(best) ? other : best));
    return Number.isNaN(value) ? null : { ...nearest, is_stale: getDistance(nearest) > 0 };
  }

  class Region extends HTMLElement {
    connectedCallback() {
      this.update();
    }

    update() {
      const name = this.getAttribute("name");
      let region = regions.get(name);
      if (!region) return;
      // Until the server has seen every action, no result is known to match the controls.
      const isPending = root.dataset.sync === "pending" && this.classList.contains("result");
      if (region.is_stale || isPending) region = findFrame(name) ?? { ...region, is_stale: true };
      this.toggleAttribute("data-stale", region.is_stale);
      if (region.frame) this.dataset.frame = region.frame.label;
      else delete this.dataset.frame;
      if (this.hash === region.hash) return this.reloadBrokenImages();
      const focusedAction = this.contains(document.activeElement) && document.activeElement.dataset.action;
      this.hash = region.hash;
      this.innerHTML = region.html;
      if (focusedAction) this.querySelector("[data-action]:enabled")?.focus();
    }

    // An image fails to load if the connection drops right after its snapshot.
    reloadBrokenImages() {
      for (const image of this.querySelectorAll("img[src]")) {
        if (image.complete && !image.naturalWidth) image.setAttribute("src", image.getAttribute("src"));
      }
    }
  }
  customElements.define("morphlab-region", Region);

  function setSyncState(state) {
    root.dataset.sync = state;
    for (const element of document.querySelectorAll("morphlab-region")) element.update();
  }

  function setOffline(isOffline) {
    document.querySelector(".offline-notice")?.classList.toggle("is-visible", isOffline);
  }

  function sendAction(name, value = null) {
    queue.push({ name, value });
    setSyncState("pending");
    interruptWait();
  }

  // Gradio fires `change` after updateControls too, so only a value that the component did not have is an edit.
  function editControl(name, value, initialValue) {
    const shown = shownProperties.get(name) ?? { value: initialValue };
    if (isEqual(shown.value, value)) return;
    shownProperties.set(name, { ...shown, value });
    if (queue.at(-1)?.name === name) queue.pop();
    sendAction(name, value);
  }

  // A snapshot that predates a queued action must not move the controls back.
  function getChangedProperties(name) {
    const shown = shownProperties.get(name) ?? {};
    const properties = queue.length ? [] : Object.entries(snapshot.controls[name] ?? {});
    return Object.fromEntries(properties.filter(([key, value]) => !isEqual(shown[key], value)));
  }

  function getControlUpdates(names) {
    return names.map((name) => {
      const changes = getChangedProperties(name);
      if (Object.keys(changes).length) shownProperties.set(name, { ...shownProperties.get(name), ...changes });
      // gr.Tabs calls its value `selected`.
      const { value, ...others } = changes;
      return { __type__: "update", ...(name === "tab" || name.endsWith(".view") ? { selected: value, ...others } : changes) };
    });
  }

  // Decoding the images first prevents a blank frame between two results.
  function preloadImages(html) {
    const template = Object.assign(document.createElement("template"), { innerHTML: html });
    const decodeImage = async (element) => {
      const image = Object.assign(new Image(), { src: element.getAttribute("src") });
      await image.decode();
      return image;
    };
    return Promise.allSettled([...template.content.querySelectorAll("img")].map(decodeImage));
  }

  function updateUrl() {
    const current = new URLSearchParams(location.search);
    const target = new URLSearchParams(snapshot.query);
    if (current.has("__theme")) target.set("__theme", current.get("__theme"));
    if (queue.length || `${current}` === `${target}`) return;
    const method = current.get("tab") === target.get("tab") ? "replaceState" : "pushState";
    history[method](null, "", target.size ? `?${target}` : location.pathname);
  }

  async function applySnapshot(updateControls) {
    sessionStorage.setItem(VISITOR_KEY, snapshot.visitor);
    // Keeping the images referenced keeps them in the browser's memory cache.
    const newRegions = Object.values(snapshot.regions).filter((region) => region.html);
    for (const region of newRegions) region.images = preloadImages(region.html);
    await Promise.race([Promise.all(newRegions.map((region) => region.images)), sleep(PAINT_TIMEOUT_MS)]);
    // A region that the snapshot omits keeps its content, and is out of date.
    for (const region of regions.values()) region.is_stale = true;
    for (const [name, region] of Object.entries(snapshot.regions)) regions.set(name, { ...regions.get(name), ...region });
    sentActions = [];
    if (Object.keys(snapshot.controls).some((name) => Object.keys(getChangedProperties(name)).length)) {
      const updated = new Promise((resolve) => (onControlsUpdated = resolve));
      updateControls();
      await Promise.race([updated, sleep(PAINT_TIMEOUT_MS)]);
    }
    updateUrl();
    setSyncState(queue.length ? "pending" : snapshot.is_busy ? "busy" : "idle");
  }

  // Returns the snapshot, or null if a new action interrupted a poll. The server applies a repeated batch only once.
  async function fetchSnapshot(actions) {
    const batch = crypto.getRandomValues(new Uint32Array(2)).join("-");
    while (true) {
      const controller = new AbortController();
      interruptWait = () => actions.length || controller.abort();
      const timeout = AbortSignal.timeout(actions.length ? ACTION_TIMEOUT_MS : POLL_TIMEOUT_MS);
      const hashes = Object.fromEntries([...regions].map(([name, region]) => [name, region.hash]));
      const visitor = sessionStorage.getItem(VISITOR_KEY);
      try {
        const response = await fetch("page/sync", {
          method: "POST",
          headers: { "Content-Type": "application/json" },
          body: JSON.stringify({ visitor, batch, actions, hashes, version: snapshot.version, query: location.search }),
          signal: AbortSignal.any([controller.signal, timeout]),
        });
        if (response.status === 401) location.reload();
        if (response.ok) return await response.json();
        // The server failed on these actions, and would fail again.
        if ([413, 422, 500].includes(response.status)) actions = [];
      } catch {
        if (controller.signal.aborted) return null;
      }
      setOffline(true);
      await sleep(RETRY_MS);
    }
  }

  // Gradio discards a file whose upload fails, so its request is retried here until the connection returns.
  const fetchOnce = window.fetch.bind(window);
  window.fetch = async (url, options) => {
    const file = options?.body instanceof FormData && options.body.get("files");
    while (file) {
      try {
        return await fetchOnce(url, options);
      } catch {
        await file.slice(0, 1).arrayBuffer(); // throws if the cause is an unreadable file
        setOffline(true);
        await sleep(RETRY_MS);
      }
    }
    return fetchOnce(url, options);
  };

  async function runSyncLoop(updateControls) {
    const loadUrl = () => sendAction("url", location.search);
    addEventListener("popstate", loadUrl);
    for (const type of ["offline", "online"]) addEventListener(type, () => interruptWait());
    document.addEventListener("visibilitychange", () => interruptWait());
    loadUrl();
    while (true) {
      const received = await fetchSnapshot((sentActions = queue.splice(0)));
      if (!received) continue;
      snapshot = received;
      setOffline(false);
      await applySnapshot(updateControls);
      if (snapshot.is_busy || snapshot.is_prefetching || queue.length) continue;
      const delay = [...regions.values()].some((region) => !region.is_stale && region.html?.includes(" data-live>"))
        ? LIVE_POLL_MS
        : HEARTBEAT_MS;
      await Promise.race([new Promise((resolve) => (interruptWait = resolve)), sleep(delay)]);
    }
  }

  document.addEventListener("click", ({ target }) => {
    const button = target.closest?.("morphlab-region:not([data-stale]) [data-action]");
    if (button) sendAction(button.dataset.action, JSON.parse(button.dataset.value));
  });

  return { runSyncLoop, sendAction, editControl, getControlUpdates, notifyControlsUpdated: () => onControlsUpdated() };
})();
