// The contents page: keeps it current, and adds the choice of a route and a box for notes.

import { button, element, setText, statusLine } from "./controls.js";
import { callServer } from "./jupyter.js";

const PATH = "Contents.md";
const NOTES_DELAY_MS = 400;

export function addContentsPage(app) {
  app.docRegistry.addWidgetExtension("Markdown Preview", {
    createNew(widget) {
      if (widget.context.path === PATH) addControlsTo(widget);
    },
  });
  app.shell.currentChanged.connect((_, { newValue }) => refresh(newValue));
  app.serviceManager.contents.fileChanged.connect((_, change) => {
    if (change.newValue?.path?.endsWith(".ipynb")) [...app.shell.widgets("main")].forEach(refresh);
  });
}

/** Reads the contents page again, which makes the server rewrite it. JupyterLab reads a file only when it opens. */
function refresh(widget) {
  const context = widget?.context;
  if (context?.path === PATH && context.isReady && !context.model.dirty) context.revert();
}

/** Renders only new text, and never during a click, which is lost if its link or button is replaced meanwhile. */
function renderChangesBetweenClicks(renderer) {
  const render = renderer.renderModel.bind(renderer);
  let shown, click;
  renderer.node.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    click = new Promise((ended) => {
      for (const type of ["pointerup", "pointercancel"]) {
        window.addEventListener(type, () => setTimeout(ended), { capture: true, once: true });
      }
    });
  });
  renderer.renderModel = async (model) => {
    await click;
    if (model.data["text/markdown"] === shown) return;
    await render(model);
    shown = model.data["text/markdown"];
  };
}

function addControlsTo(widget) {
  renderChangesBetweenClicks(widget.content.renderer);
  const page = widget.content.renderer.node;
  const [routes, notes] = [new RouteChoice(widget), new Notes()];
  let focused;
  page.addEventListener("focusin", ({ target }) => (focused = target));
  page.addEventListener("focusout", ({ target }) => {
    queueMicrotask(() => {
      if (target === focused && target.isConnected) focused = null; // a rendering takes a control away briefly
    });
  });
  // Each rendering of the Markdown throws the controls away.
  new MutationObserver(() => {
    if (page.contains(notes.node) || !page.querySelector("h1")) return;
    page.querySelector("h1").after(routes.node);
    const heading = [...page.querySelectorAll(":scope > h2")].find((node) => node.textContent.startsWith("Your notes"));
    while (heading?.nextSibling) heading.nextSibling.remove();
    page.append(notes.node);
    focused?.focus({ preventScroll: true });
    routes.load();
    notes.sync();
  }).observe(page, { childList: true });
}

class RouteChoice {
  node = element("div", "daglab-row daglab-routes");
  #buttons = new Map();

  constructor(widget) {
    this.widget = widget;
    this.node.setAttribute("role", "group");
    this.node.setAttribute("aria-label", "Your route");
  }

  async load(name) {
    const { routes, chosen } = await callServer("route", { name });
    if (routes.length && !this.#buttons.size) {
      const buttons = ["", ...routes].map((route) => [route, button(route || "No route", () => this.#choose(route))]);
      this.#buttons = new Map(buttons);
      this.node.append(element("strong", "", "Your route"), ...this.#buttons.values());
    }
    for (const [route, node] of this.#buttons) node.setAttribute("aria-pressed", route === chosen);
  }

  async #choose(name) {
    await this.load(name);
    await this.widget.context.revert();
    this.widget.content.update();
  }
}

class Notes {
  #box = element("textarea", "daglab-notes");
  #status = statusLine();
  node = element("div", "", this.#box, this.#status);
  #lastRead = "";
  #latest = Promise.resolve();
  #timer;

  constructor() {
    this.#box.setAttribute("aria-label", "Your notes");
    this.#box.placeholder = "Type here. Your notes are saved as you write.";
    this.#box.addEventListener("input", () => {
      setText(this.#status, "");
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => this.sync(), NOTES_DELAY_MS);
    });
    this.#box.addEventListener("blur", () => this.sync());
    window.addEventListener("beforeunload", (event) => {
      if (this.#box.value !== this.#lastRead) event.preventDefault();
    });
  }

  /** Saves the box if it has changed, and shows what the file then holds, which may include another tab's notes. */
  sync() {
    this.#latest = this.#latest.then(async () => {
      const typed = this.#box.value;
      const changes = typed === this.#lastRead ? {} : { notes: typed, last_read: this.#lastRead };
      try {
        const saved = await callServer("notes", changes);
        if (this.#box.value === typed && saved.trim() !== typed.trim()) this.#box.value = this.#lastRead = saved;
        else this.#lastRead = typed;
        if ("notes" in changes && this.#box.value === this.#lastRead) setText(this.#status, "Saved.");
      } catch (error) {
        setText(this.#status, `Not saved. ${error.message}`);
      }
    });
  }
}
