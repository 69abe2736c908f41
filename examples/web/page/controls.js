// Turns the pointer and the keyboard into a selection and orders. A drag selects, and a click always orders.

/** @import { Point, Unit, View } from "./types.js" */

/** How many pixels a click may slide before it is a drag. A finger slides further. */
const SLIDE = { mouse: 6, finger: 18 };

export class Controls {
  /** With none, orders go to the whole army. @type {Set<number>} */
  #selected = new Set();
  /** @type {{pointer: number, x: number, y: number, from: Point, to?: Point} | undefined} */
  #press;
  /** @type {Unit[]} */
  #own = [];
  #side = 0;
  #onOrder;

  /** @param {HTMLCanvasElement} canvas @param {(units: number[], to: Point) => void} onOrder */
  constructor(canvas, onOrder) {
    this.#onOrder = onOrder;
    /** @param {number} share */
    const along = (share) => Math.round(Math.min(Math.max(share, 0), 1) * this.#side);
    /** @param {MouseEvent} event */
    const place = ({ offsetX, offsetY }) => ({
      x: along(offsetX / canvas.clientWidth),
      y: along(offsetY / canvas.clientHeight),
    });

    canvas.onpointerdown = (event) => {
      if (event.button === 2) this.#order(place(event));
      if (event.button !== 0 || !event.isPrimary) return;
      canvas.setPointerCapture(event.pointerId);
      this.#press = { pointer: event.pointerId, x: event.clientX, y: event.clientY, from: place(event) };
    };
    canvas.onpointermove = (event) => {
      const press = this.#press;
      if (press?.pointer !== event.pointerId) return;
      const slide = Math.hypot(event.clientX - press.x, event.clientY - press.y);
      if (press.to || slide > SLIDE[event.pointerType === "mouse" ? "mouse" : "finger"])
        press.to = place(event);
    };
    canvas.onpointerup = (event) => {
      const press = this.#press;
      if (press?.pointer !== event.pointerId) return;
      if (press.to) this.#selectBetween(press.from, press.to);
      else this.#order(press.from);
      this.#press = undefined;
    };
    canvas.onpointercancel = () => (this.#press = undefined);
    // Chromium takes a quick drag for a fling despite `touch-action`, and then spends the next tap on stopping it.
    canvas.addEventListener("touchmove", (event) => event.preventDefault());
    canvas.oncontextmenu = (event) => event.preventDefault();
    window.onkeydown = ({ key, target }) => {
      const isTyping = target instanceof HTMLInputElement && target.type === "text";
      if (!isTyping && ["a", "A", "Escape"].includes(key)) this.selectAll();
    };
  }

  /** @returns {ReadonlySet<number>} */
  get selected() {
    return this.#selected;
  }

  /** The corners of the box being dragged. @returns {[Point, Point] | undefined} */
  get box() {
    return this.#press?.to && [this.#press.from, this.#press.to];
  }

  selectAll() {
    this.#select([]);
  }

  /** Takes note of which units there are to select. @param {View} view */
  follow({ picture, seat, rules }) {
    this.#side = rules.field;
    this.#own = picture.units.filter((unit) => unit.owner === seat);
    this.#select(this.#own.filter((unit) => this.#selected.has(unit.id)));
  }

  /** @param {Point} from @param {Point} to */
  #selectBetween(from, to) {
    /** @param {Point} point */
    const isInside = ({ x, y }) => (x - from.x) * (x - to.x) <= 0 && (y - from.y) * (y - to.y) <= 0;
    this.#select(this.#own.filter((unit) => isInside(unit.position)));
  }

  /** @param {Unit[]} units */
  #select(units) {
    this.#selected = new Set(units.map((unit) => unit.id));
  }

  /** @param {Point} to */
  #order(to) {
    const units = this.#selected.size > 0 ? [...this.#selected] : this.#own.map((unit) => unit.id);
    if (units.length > 0) this.#onOrder(units, to);
  }
}
