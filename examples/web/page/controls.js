// Turns the pointer and the keyboard into a selection and orders.

/** @import { Point, Unit, View } from "./client.js" */

/** As a share of the field's side: how far a click may wander, or miss a unit. */
const SLACK = 0.012;

export class Controls {
  /** The ids of the selected units. @type {Set<number>} */
  selected = new Set();
  /** The corners of the box being dragged. @type {[Point, Point] | undefined} */
  box;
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
      if (event.button !== 0) return;
      canvas.setPointerCapture(event.pointerId);
      this.box = [place(event), place(event)];
    };
    canvas.onpointermove = (event) => {
      if (this.box) this.box[1] = place(event);
    };
    canvas.onpointerup = (event) => {
      if (this.box) this.#release(this.box[0], place(event));
      this.box = undefined;
    };
    canvas.onpointercancel = () => (this.box = undefined);
    canvas.oncontextmenu = (event) => event.preventDefault();
    window.onkeydown = ({ key }) => {
      if (key.toLowerCase() === "a") this.#select(this.#own);
      if (key === "Escape") this.#select([]);
    };
  }

  /** Takes note of which units there are to select. @param {View} view */
  follow({ world, seat, rules }) {
    this.#side = rules.field;
    this.#own = world.units.filter((unit) => unit.owner === seat);
    this.#select(this.#own.filter((unit) => this.selected.has(unit.id)));
  }

  /** @param {Point} from @param {Point} to */
  #release(from, to) {
    /** @param {Point} point */
    const isNear = ({ x, y }) => Math.hypot(x - to.x, y - to.y) < SLACK * this.#side;
    /** @param {Point} point */
    const isInside = ({ x, y }) => (x - from.x) * (x - to.x) <= 0 && (y - from.y) * (y - to.y) <= 0;

    const clicked = this.#own.find((unit) => isNear(unit.position));
    if (!isNear(from)) this.#select(this.#own.filter((unit) => isInside(unit.position)));
    else if (clicked) this.#select([clicked]);
    else this.#order(to);
  }

  /** @param {Unit[]} units */
  #select(units) {
    this.selected = new Set(units.map((unit) => unit.id));
  }

  /** @param {Point} to */
  #order(to) {
    if (this.selected.size > 0) this.#onOrder([...this.selected], to);
  }
}
