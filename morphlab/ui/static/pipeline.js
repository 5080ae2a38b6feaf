// The "How it works" tab: shows one stage at a time, and plays through them.
(() => {
  const STAGE_MS = 6_000;
  let stageIndex = 0; // Outlives the element, which is replaced when the pair changes.

  class Pipeline extends HTMLElement {
    #timer = null;

    connectedCallback() {
      this.onclick = ({ target }) => {
        const stageButton = target.closest("[data-stage]");
        if (stageButton) this.showStage(Number(stageButton.dataset.stage));
        this.setPlaying(Boolean(target.closest("[data-play]")) && !this.#timer);
      };
      this.showStage(stageIndex);
    }

    disconnectedCallback() {
      this.setPlaying(false);
    }

    get isAtLastStage() {
      return stageIndex === this.querySelectorAll("section").length - 1;
    }

    showStage(index) {
      stageIndex = index;
      this.querySelectorAll("section").forEach((section, other) => (section.hidden = other !== index));
      this.querySelectorAll("[data-stage]").forEach((button, other) => (button.ariaPressed = `${other === index}`));
    }

    showNextStage() {
      this.showStage(stageIndex + 1);
      if (this.isAtLastStage) this.setPlaying(false);
    }

    setPlaying(isPlaying) {
      clearInterval(this.#timer);
      this.#timer = isPlaying ? setInterval(() => this.showNextStage(), STAGE_MS) : null;
      if (isPlaying && this.isAtLastStage) this.showStage(0);
      this.querySelector("[data-play]").textContent = isPlaying ? "Pause" : "Play";
    }
  }
  customElements.define("morphlab-pipeline", Pipeline);
})();
